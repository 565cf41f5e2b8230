#include "device.h"

#include <err.h>

#include "warp.h"

/* Deleted panoramas wait here for an upload of the same size. */
enum { CACHE_BYTES = 256 << 20 };

static void on_context_lost(weir_status status, void *data) {
    (void)status;
    (void)data;
    warnx("%s; only a restart helps", weir_last_error());
}

weir_status device_open(device *self, uv_loop_t *uv, const options *config) {
    *self = (device){.uv = uv, .info = WEIR_OPTIONS_INIT(weir_device_info)};
    TRY(weir_context_create(WEIR_CONTEXT_OPTIONS(.device = config->device,
                                                 .cache_limit_bytes = CACHE_BYTES,
                                                 .num_streams = (uint32_t)config->num_workers + 1),
                            &self->context));
    TRY(weir_context_get_info(self->context, &self->info));
    TRY(weir_loop_create(self->context, uv, WEIR_LOOP_OPTIONS(.on_context_lost = on_context_lost),
                         &self->loop));
    return warp_load_kernel(self->context, &self->warp);
}

void device_close(device *self) {
    weir_clear(&self->warp);
    weir_clear(&self->loop);
    weir_clear(&self->context);
}

weir_status device_notify(device *self, weir_stream *stream, weir_done_fn done, void *data) {
    weir_status status = weir_stream_notify(stream, self->loop, done, data);
    /* The caller is about to reuse the work's memory. On a lost context this does not wait. */
    if (status != WEIR_OK)
        (void)weir_stream_sync(stream);
    return status;
}

bool device_refuse(problem *out, weir_status status) {
    bool is_unavailable = status == WEIR_ERR_BUSY || status == WEIR_ERR_OUT_OF_MEMORY ||
                          status == WEIR_ERR_CONTEXT_LOST;
    return refuse(out, is_unavailable ? 503 : 500, "%s: %s", weir_status_name(status),
                  weir_last_error());
}
