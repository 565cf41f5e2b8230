/*
 * Checks the program's spans, and resolves each to a kind of memory, an address and pitches. Any
 * thread that may call the driver. A checked span borrows its buffer, but holds a reference to its
 * `owner`.
 */
#ifndef WEIR_OPS_SPAN_H
#define WEIR_OPS_SPAN_H

#include <weir/copy.h>

#include "memory/buffer.h"

typedef struct weir__checked_span {
    weir__memory memory;
    CUdeviceptr address;    /* Unless it is ordinary memory. */
    weir__rows rows;        /* Its base is NULL for device memory. */
    uint64_t reach;         /* From the first byte of the copy to just past the last. */
    weir_buffer *buffer;    /* Borrowed. May be NULL. */
    weir__user_data *owner; /* Its snapshot and owner callback. May be NULL. */
    bool is_unbound;        /* It counts as ordinary memory, but has no base yet. */
} weir__checked_span;

bool weir__spans_overlap(const weir__checked_span *a, const weir__checked_span *b,
                         weir_extent extent);

/* Refuses one that overflows, and makes zero rows and slices one. */
weir_status weir__check_extent(weir_extent *extent);

/* Reads and clears what weir_span_pixels() has set, which weir__check_span() would refuse. */
weir_status weir__span_take_pixels(weir_span *span, const char *name, weir_pixels *pixels);

/*
 * `extent` has been checked, and may be empty. After a success, pass `out->owner` to
 * weir__user_data_finish() when done.
 */
weir_status weir__check_span(weir_context *context, weir_span span, weir_extent extent, bool is_dst,
                             weir__checked_span *out);

/*
 * The same for a binding. Asking the driver about an address is a quarter of a bound launch's cost,
 * and services bind the same ones again and again. So it remembers those that were ordinary memory.
 * Should one have been pinned since, it is only staged.
 */
weir_status weir__check_bound_span(weir_context *context, weir_span span, weir_extent extent,
                                   bool is_dst, weir__checked_span *out);

/*
 * `checked` is what `span` gave for the extent `old`. Checks it again for another. It keeps its
 * owner, and takes no new reference to it.
 */
weir_status weir__resize_span(weir_context *context, weir_span span, weir_extent old,
                              weir_extent extent, bool is_dst, weir__checked_span *checked);

/*
 * Checks both spans of a copy, which may be peers, and its extent, and refuses an overlap. Pass
 * both owners to weir__user_data_finish(), also after a failure.
 */
weir_status weir__check_spans(weir_context *context, weir_span dst, weir_span src,
                              weir_extent *extent, weir__checked_span *to,
                              weir__checked_span *from);

#endif
