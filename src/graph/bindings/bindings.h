/*
 * Applying a launch's bindings: derives a plan for that launch alone, in which each bound node has
 * new work. A node's bindings are taken together, as only their result has to make sense.
 *
 * The caller has locked the executable.
 */
#ifndef WEIR_GRAPH_BINDINGS_BINDINGS_H
#define WEIR_GRAPH_BINDINGS_BINDINGS_H

#include "graph/bindings/copy.h"
#include "graph/exec.h"

enum { WEIR__FEW_BINDINGS = 8 }; /* A power of two. */

typedef struct weir__bound_launch {
    weir__plan *plan;
    bool has_owner;     /* A span of it has an owner or a snapshot. */
    weir__bound *bound; /* By item, and then in the program's order. */
    size_t count;
    weir__instance *replaced;
    weir__bound few[WEIR__FEW_BINDINGS]; /* Where `bound` is, if they fit. */
} weir__bound_launch;

/*
 * Sets `launch`, also if it fails. It may give the executable a new instance, which stays even if
 * the launch then fails.
 */
weir_status weir__apply_bindings(weir_graph_exec *exec, const weir_binding *bindings,
                                 size_t num_bindings, weir__bound_launch *launch);

/* After unlocking, whatever the outcome. If the launch has failed, no owner is told. */
weir_status weir__end_bound_launch(weir__bound_launch *launch, weir_status status);

#endif
