/*
 * Patching: makes an instance's driver executables match another plan of its topology, by setting
 * kernels and by enabling and disabling nodes. It visits only the items that may differ.
 *
 * An executable's plans form a line with rising serials, and are patched in that order. A launch
 * with bindings, or an update that fails, branches off the line by one step. So a part remembers
 * the plan that the latest one was derived from, and the *strays* in which that one differed.
 *
 * The caller has the instance, as graph/instance.h describes.
 */
#ifndef WEIR_GRAPH_PATCH_H
#define WEIR_GRAPH_PATCH_H

#include "graph/instance.h"

/* Whether an item can take other work, as far as that work's symbols go. */
typedef enum weir__fit {
    WEIR__FITS,
    WEIR__MISPLACED_BUFFER, /* At that item, a buffer's memory may be another's. */
    WEIR__UNKNOWN_SYMBOL
} weir__fit;

weir__fit weir__instance_fit(const weir__instance *instance, uint32_t index, const weir__op *op);

/*
 * Lists what the next instance must keep apart: all that this one does, and those of its buffers
 * that `plan` has at other items than `base`, which it is derived from.
 */
weir_status weir__instance_list_apart(const weir__instance *instance, const weir__plan *base,
                                      const weir__plan *plan, weir__ref_set *out);

/*
 * Inside a scope: patches the parts in which `plan` has changes. After a success, the executable
 * must take that plan.
 */
weir_status weir__instance_patch(weir__instance *instance, const weir__plan *plan);

/* Inside a scope: patches a part whose executable is instantiated. `plan` is its schedule's. */
weir_status weir__part_patch(weir__part *part, const weir__plan *plan);

#endif
