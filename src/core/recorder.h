/* What the core knows of a capture that weir began. */
#ifndef WEIR_CORE_RECORDER_H
#define WEIR_CORE_RECORDER_H

#include "core/op.h"

struct weir__queue;

/* The start of an internal handle that takes operations in place of the device. */
typedef struct weir__recorder {
    weir__handle handle;
    const struct weir__recorder_class *cls;
    cuuint64_t capture_id;
    weir__link link; /* In the context's captures, until the driver's capture has ended. */
} weir__recorder;

typedef struct weir__recorder_class {
    /* `stream` is locked. */
    weir_status (*record)(weir__recorder *recorder, weir_stream *stream, const weir__op *op);
    /* Retains a handle until the capture has ended. */
    weir_status (*hold)(weir__recorder *recorder, void *handle);
    /* Its stream has been released, on this thread. It takes no more work. */
    void (*abandon)(weir__recorder *recorder, struct weir__queue *queue);
    /* Ends an abandoned capture. Inside a scope, with the queue locked. */
    void (*discard)(weir__recorder *recorder, struct weir__queue *queue);
} weir__recorder_class;

/* Returns a new reference, or NULL if the capture is not weir's. */
weir__recorder *weir__find_capture(weir_context *context, cuuint64_t id);

#endif
