/*
 * What is inside a binding, and helpers for an operation's `bind`. That changes a private copy of
 * the saved operation, so nothing here locks.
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
    WEIR__BIND_EXTENT,
    WEIR__BIND_REGION,
    WEIR__BIND_SRC_ARRAY, /* These two have the array in `arg.pointer`, and a region. */
    WEIR__BIND_DST_ARRAY,
    WEIR__BIND_BLIT_SRC, /* These two have the weir_image in `arg.pointer`. */
    WEIR__BIND_BLIT_DST
};

/* weir_binding has no field for either, so the makers pack them into the numbers of its span. */
weir_extent weir__bound_extent(const weir_binding *binding);
weir_region weir__bound_region(const weir_binding *binding);

/* In a saved operation: retains `handle` in place of use `index`. */
void weir__op_replace_use(weir__op *op, size_t index, void *handle);

weir_status weir__refuse_binding(const weir__op *op, const weir_binding *binding,
                                 const char *reason);

#endif
