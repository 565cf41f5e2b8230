/*
 * What all copies have in common, whether of spans or of arrays.
 *
 * A copy is made in two steps. Its caller checks the two ends, and a `plan` function then chooses
 * how to move the bytes. The operation keeps its ends, so that a launch with bindings can change
 * them and take the same two steps again. All of this is on the caller's stack, and needs no lock.
 */
#ifndef WEIR_OPS_COPY_OP_H
#define WEIR_OPS_COPY_OP_H

#include <weir/array.h>

#include "ops/span.h"
#include "stream/stream.h"

typedef struct weir__copy_end {
    weir_array *array;  /* NULL for a span. */
    weir_region region; /* As it was given, so a zero still means the rest of the array. */
    weir_span given;    /* Without its pixels. Another extent is checked against this. */
    weir_pixels pixels;
    weir__checked_span span; /* Zero for an array. */
} weir__copy_end;

typedef struct weir__copy_ends {
    weir__copy_end dst;
    weir__copy_end src;
    weir_extent extent; /* In the bytes of a span, if there is one. */
} weir__copy_ends;

enum { WEIR__COPY_METHOD_BYTES = 112 };

/* The parameters of each operation whose class `has_ends`. */
typedef struct weir__planned_copy {
    weir__copy_ends ends;
    _Alignas(16) char method[WEIR__COPY_METHOD_BYTES]; /* The class's own. */
} weir__planned_copy;

/* Set `params.ends`, and a `plan` function sets the rest. It then points into itself. */
typedef struct weir__copy_op {
    weir__planned_copy params;
    weir__op op;
    void *uses[4];
} weir__copy_op;

static inline const weir__copy_ends *weir__ends_of(const weir__op *op) {
    return &((const weir__planned_copy *)op->params)->ends;
}

static inline const void *weir__method_of(const weir__op *op) {
    return ((const weir__planned_copy *)op->params)->method;
}

/* What the work retains for an end, besides its owner. May be NULL. */
static inline void *weir__handle_of_end(const weir__copy_end *end) {
    return end->array ? (void *)end->array : end->span.buffer;
}

/* For a `plan` function: makes the operation, with a copy of `method`, which may be NULL. */
void weir__make_copy_op(weir__copy_op *copy, const weir__op_class *cls, const char *label,
                        const void *method, size_t method_size);

/* Makes `copy->op` refer to the copy's own parameters, and use what its ends do. */
void weir__take_ends(weir__copy_op *copy);

/* Plans a copy between two spans in whichever way suits them. It has bytes to copy. */
weir_status weir__plan_span_copy(weir__copy_op *copy);

/* Plans it as a host step, and refuses device memory. */
weir_status weir__plan_host_copy(weir__copy_op *copy);

/* Plans a copy of no bytes. */
void weir__plan_empty_copy(weir__copy_op *copy);

/* Checks both spans of a copy, and enqueues it. `plan` gets it unless it has no bytes. */
weir_status weir__copy_spans(weir_stream *stream, weir_span dst, weir_span src, weir_extent extent,
                             weir_status (*plan)(weir__copy_op *copy));

#endif
