/* Streams, and access to one for the length of a call. */
#ifndef WEIR_CORE_STREAM_H
#define WEIR_CORE_STREAM_H

#include <weir/stream.h>

#include "core/op.h"
#include "core/queue.h"

/* The start of an internal handle that takes operations in place of the device. */
typedef struct weir__recorder {
    weir__handle handle;
    /* `stream` is locked. */
    weir_status (*record)(struct weir__recorder *recorder, weir_stream *stream, const weir__op *op);
    /* The stream that began it has been released, on this thread. */
    void (*abandon)(struct weir__recorder *recorder, weir__queue *queue);
    cuuint64_t capture_id;
    weir__link link; /* In the context's captures. */
} weir__recorder;

struct weir_stream {
    weir__handle handle;
    weir__queue *queue;
    weir__recorder *own_capture; /* The one that began here. Guarded by the queue's lock. */
};

/* The context is current and the queue is locked. */
typedef struct weir__access {
    weir__scope scope;
    weir_stream *stream;
    weir__queue *queue;
    CUstreamCaptureStatus capture;
    cuuint64_t capture_id; /* These two are set while `capture` is active. */
    CUgraph graph;
} weir__access;

weir_status weir__stream_open(weir_stream *stream, weir__access *access);

/* Returns `status`. */
weir_status weir__stream_close(weir__access *access, weir_status status);

/* weir__enqueue() on an open stream. */
weir_status weir__submit(weir__access *access, const weir__op *op);

/* Refuses a wait on a stream that is being captured. */
weir_status weir__check_not_capturing(const weir__access *access);

/* Makes a hoard that `graph`, its clones and its executables keep alive. */
weir_status weir__hoard_for_graph(weir_context *context, CUgraph graph, weir__hoard **out);

#endif
