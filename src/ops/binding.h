/*
 * Helpers for an operation's `bind`. A binding replaces a span, an argument or a data pointer of a
 * graph's node. It is applied to a private copy of the saved operation, so nothing here locks.
 */
#ifndef WEIR_OPS_BINDING_H
#define WEIR_OPS_BINDING_H

#include <weir/update.h>

#include "ops/span.h"
#include "stream/stream.h"

/* Zero is none of them, so a zeroed binding is refused. */
enum {
    WEIR__BIND_SRC = 1,
    WEIR__BIND_DST,
    WEIR__BIND_ARG,
    WEIR__BIND_DATA,
    WEIR__BIND_BLIT_SRC,
    WEIR__BIND_BLIT_DST
};

/* In a saved operation: retains `handle` in place of use `index`. */
void weir__op_replace_use(weir__op *op, size_t index, void *handle);

/*
 * Checks that a binding's span is host memory, and puts its buffer and owner in two uses from
 * `index`.
 */
weir_status weir__bind_span(weir__op *op, const weir_binding *binding, weir_extent extent,
                            size_t index, weir__checked_span *out);

weir_status weir__refuse_binding(const weir__op *op, const weir_binding *binding,
                                 const char *reason);

#endif
