/* Collects request bodies, within limits on their size, on their total, and on how slow they are.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "offload.h"
#include "request.h"

/* All bodies together may take this many times the limit for one. */
enum { MAX_FULL_BODIES = 4 };

/* A body that comes more slowly falls behind. One that comes faster saves up no credit. */
enum { MIN_BYTES_PER_MS = 4 };

static const problem too_slow = {408, "the body is coming too slowly"};

static bool is_chunked(const http_request *request) {
    return http_find_header(request, "Transfer-Encoding") != NULL;
}

/* Zero for a chunked body. libmicrohttpd has checked the digits. */
static uint64_t get_length(const http_request *request) {
    const char *text = http_find_header(request, "Content-Length");
    return text && !is_chunked(request) ? strtoull(text, NULL, 10) : 0;
}

bool body_is_announced(const http_request *request) {
    return is_chunked(request) || get_length(request);
}

static uint64_t get_now(const http *server) {
    return uv_now(server->sockets.loop);
}

static uint64_t count_ms_behind(const http_request *request) {
    return get_now(request->owner) - request->paid_until_ms;
}

void body_stop_receiving(http_request *request) {
    if (request->is_receiving)
        LIST_REMOVE(request, receiving);
    request->is_receiving = false;
}

void body_drop(http_request *request) {
    body_stop_receiving(request);
    request->owner->body_bytes -= request->body_size;
    offload_free(request->owner->sockets.loop, request->body);
    request->body = NULL;
    request->body_size = 0;
}

void body_end_stalled(http *server) {
    for (http_request *each = LIST_FIRST(&server->receiving), *next; each; each = next) {
        next = LIST_NEXT(each, receiving);
        if (count_ms_behind(each) > 1000 * server->config->max_stall_seconds)
            request_cut_off(each, &too_slow);
    }
}

/* A body whose memory another needs gets only a tenth of the usual time. */
static bool make_room(const http_request *request, uint64_t size) {
    http *server = request->owner;
    uint64_t most = MAX_FULL_BODIES * server->config->max_body_bytes - size;
    http_request *each = LIST_FIRST(&server->receiving);
    for (http_request *next; each && server->body_bytes > most; each = next) {
        next = LIST_NEXT(each, receiving);
        if (each != request && each->body_size &&
            count_ms_behind(each) > 100 * server->config->max_stall_seconds)
            request_cut_off(each, &too_slow);
    }
    return server->body_bytes <= most;
}

static bool check_growth(const http_request *request, uint64_t size, problem *why) {
    uint64_t limit = request->owner->config->max_body_bytes;
    if (size > limit - request->body_size)
        return refuse(why, 413, "the body is above the limit of %" PRIu64 " bytes", limit);
    return make_room(request, size) || refuse(why, 503, "too many bytes are being uploaded");
}

void http_read_body(http_request *request, http_handler_fn next) {
    http *server = request->owner;
    uint64_t length = get_length(request);
    problem why = {503, "out of memory"};
    /* Pages cost nothing until they are written, so the block never has to grow and be copied. */
    if (check_growth(request, length, &why))
        request->body = malloc(is_chunked(request) ? server->config->max_body_bytes : length + 1);
    if (!request->body) {
        http_refuse(request, &why);
        return;
    }
    request->next = next;
    request->paid_until_ms = get_now(server);
    request->is_receiving = true;
    LIST_INSERT_HEAD(&server->receiving, request, receiving);
}

void body_take_chunk(http_request *request, const char *chunk, size_t size) {
    problem why;
    if (!request->body)
        return;
    if (!check_growth(request, size, &why)) {
        request_cut_off(request, &why);
        return;
    }
    memcpy(request->body + request->body_size, chunk, size);
    request->body_size += size;
    request->owner->body_bytes += size;
    uint64_t earned = size / MIN_BYTES_PER_MS, owed = count_ms_behind(request);
    request->paid_until_ms += earned < owed ? earned : owed;
}
