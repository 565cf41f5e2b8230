/*
 * Binding a copy. Its ends and its extent are replaced, and it is checked and planned as a new call
 * would be (ops/copy_op.h). So it may become any other kind of copy: staged, direct or on the host.
 * No state, and so no lock.
 */
#ifndef WEIR_GRAPH_BINDINGS_COPY_H
#define WEIR_GRAPH_BINDINGS_COPY_H

#include "queue/op.h"

/* One binding of a launch. */
typedef struct weir__bound {
    const weir_binding *binding;
    uint32_t item;
    weir__user_data *owner; /* Of its span, for weir__user_data_finish(). May be NULL. */
} weir__bound;

/*
 * Makes the work that `recorded` becomes with all of its bindings. It sets their owners, also if it
 * fails. `*culprit` is then the binding that the refusal is about.
 */
weir_status weir__bind_copy(const weir__op *recorded, weir__bound *bound, size_t count,
                            const weir_binding **culprit, weir__work **out);

#endif
