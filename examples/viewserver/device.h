/* What views and uploads share of weir. */
#ifndef VIEWSERVER_DEVICE_H
#define VIEWSERVER_DEVICE_H

#include <weir/uv.h>
#include <weir/weir.h>

#include "options.h"
#include "problem.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        weir_status status_ = (call);                                                              \
        if (status_ != WEIR_OK)                                                                    \
            return status_;                                                                        \
    } while (0)

typedef struct device {
    uv_loop_t *uv;
    weir_context *context;
    weir_loop *loop;
    weir_kernel *warp;
    weir_device_info info;
} device;

/* Waits for the device. Close it after a failure too. */
weir_status device_open(device *self, uv_loop_t *uv, const options *config);
void device_close(device *self);

/* Has `done` called when the work in `stream` has ended. After a failure, it has ended already. */
weir_status device_notify(device *self, weir_stream *stream, weir_done_fn done, void *data);

/* Turns the failure that weir has just reported into a problem. Returns false. */
bool device_refuse(problem *out, weir_status status);

#endif
