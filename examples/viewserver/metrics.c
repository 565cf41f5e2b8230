/* No label comes from a client, so there is nothing to escape and the series are bounded. */
#include <inttypes.h>
#include <string.h>

#include "server.h"

static void describe(const char *name, const char *type, const char *help, FILE *out) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_values(server *self, FILE *out) {
    weir_context_stats stats = WEIR_OPTIONS_INIT(weir_context_stats);
    (void)weir_context_get_stats(self->device.context, &stats);
    const struct {
        const char *name;
        uint64_t value;
        const char *help;
    } rows[] = {
        {"weir_context_lost", weir_context_get_status(self->device.context) != WEIR_OK,
         "1 once the device has faulted."},
        {"weir_live_handles", stats.live_handles, "Handles that the server or its work holds."},
        {"weir_busy_streams", stats.busy_streams, "Streams with unfinished work."},
        {"weir_pending_work", stats.pending_work, "Unfinished operations."},
        {"weir_device_bytes", stats.device_bytes, "Device memory, with the cache."},
        {"weir_cached_bytes", stats.cached_bytes, "Released memory that is kept for reuse."},
        {"weir_staged_bytes", stats.staged_bytes, "Pinned memory that copies hold."},
        {"weir_pinned_bytes", stats.pinned_bytes, "All pinned memory."},
        {"weir_dead_objects", stats.dead_objects, "Objects that wait for a quiet moment."},
        {"weir_wakeups_total", stats.wakeups, "Wake-ups of weir's polling threads."},
        {"weir_unreported_failures_total", stats.unreported_failures, "Failures only in the log."},
        {"weir_full_pauses_total", stats.full_pauses, "Times that all streams were held back."},
        {"viewserver_images", self->store.count, "Images in the store."},
        {"viewserver_image_bytes", self->store.bytes, "What they count against --max-store."},
        {"viewserver_connections", self->http.num_connections, "Open connections."},
        {"viewserver_requests", self->http.num_requests, "Requests in progress, with this one."},
        {"viewserver_views_running", self->views.num_running, "Views that have a worker."},
        {"viewserver_views_waiting", self->views.waiting.length, "Views that wait for one."},
        {"viewserver_nvjpeg_bytes", views_count_nvjpeg_bytes(&self->views),
         "Memory of nvJPEG's; 0 if the CPU encodes."},
        {"viewserver_uploads_running", self->uploads.running != NULL, "Uploads being stored."},
        {"viewserver_uploads_waiting", self->uploads.waiting.length, "Uploads behind that one."},
        {"viewserver_body_bytes", self->http.body_bytes, "Request bodies in memory."},
        {"viewserver_reply_bytes", self->http.reply_bytes, "Replies that are being sent."},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const char *name = rows[i].name;
        describe(name, strstr(name, "_total") ? "counter" : "gauge", rows[i].help, out);
        fprintf(out, "%s %" PRIu64 "\n", name, rows[i].value);
    }
}

static void print_replies(const http *from, FILE *out) {
    static const char name[] = "viewserver_responses_total";
    describe(name, "counter", "Responses, by HTTP status.", out);
    for (unsigned code = 0; code < HTTP_NUM_STATUSES; code++)
        if (from->num_replies[code])
            fprintf(out, "%s{code=\"%u\"} %" PRIu64 "\n", name, code, from->num_replies[code]);
}

static void print_histogram(const histogram *samples, const char *name, const char *help,
                            FILE *out) {
    describe(name, "histogram", help, out);
    histogram_print(samples, name, out);
}

void metrics_print(server *self, FILE *out) {
    print_values(self, out);
    print_replies(&self->http, out);
    print_histogram(&self->lag.lateness, "viewserver_loop_lag_seconds",
                    "How late the loop handles a timer that ticks every 5 ms.", out);
    print_histogram(&self->lag.turns, "viewserver_loop_turn_seconds",
                    "How long the loop works between two polls.", out);
}
