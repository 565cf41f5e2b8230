/*
 * A context, and the way into the driver.
 *
 * Lock order, outermost first. A thread that opens gates takes only locks below the line, and no
 * lock below the line is ever held across a driver call.
 *
 *   stream->lock (one at a time)
 *   exec->lock
 *   graph->lock, event->lock
 *   device->quiet
 *   ---------------------------------------------------------------
 *   lane->lock (one at a time)
 *   context->lock, cache.lock, and the executor's other locks: leaves
 */
#ifndef WEIR_CORE_CONTEXT_H
#define WEIR_CORE_CONTEXT_H

#include <weir/context.h>

#include "core/cache.h"
#include "core/handle.h"
#include "driver/driver.h"

struct weir_context {
    weir__handle handle;

    /* Constant after creation. */
    const weir__driver *cu;
    CUdevice device;
    CUcontext native;
    weir_device_info info;

    /* Device memory of buffers and arrays. Whoever allocates or frees some counts it. */
    _Atomic uint64_t device_bytes;
    weir__cache cache;
};

/*
 * Makes the context current and the thread's capture mode relaxed, so that no driver call until
 * weir__leave() can spoil a capture. Refuses a lost context and a thread that opens gates.
 */
typedef struct weir__scope {
    weir_context *context;
    CUstreamCaptureMode mode;
} weir__scope;
weir_status weir__enter(weir_context *context, weir__scope *scope);
void weir__leave(weir__scope *scope);

/* Calls an entry point inside a scope. A failure sets the error, and a fault loses the context. */
#define WEIR__CU(context, entry_point, ...)                                                        \
    weir__check_result(context, (context)->cu->entry_point(__VA_ARGS__), #entry_point)
weir_status weir__fail_result(weir_context *context, CUresult result, const char *entry_point);

static inline weir_status weir__check_result(weir_context *context, CUresult result,
                                             const char *entry_point) {
    return result == CUDA_SUCCESS ? WEIR_OK : weir__fail_result(context, result, entry_point);
}

/* A device attribute, or 0 if the driver has none. Needs no scope and is cheap: it is memoized. */
uint32_t weir__attribute(weir_context *context, CUdevice_attribute attribute);

/*
 * After WEIR_ERR_OUT_OF_MEMORY from the driver, inside a scope: gives back cached memory, and says
 * whether to try again. Waits for the device if only that can free anything.
 */
bool weir__make_room(weir_context *context);

#endif
