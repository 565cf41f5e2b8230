/*
 * Cutting a plan at its host work: steps, copies of ordinary memory, event nodes, and children that
 * have any of those. A copy that has been bound counts as such work too, whatever its memory, as
 * each launch takes it from its own plan.
 *
 * Each such item is a segment of its own. Device items share a segment only if the same host work
 * comes before them and the same after them. So no item waits for a step that it does not depend
 * on, and no step for an item. The segments are then dealt into branches, each of which runs in one
 * queue. Pure computation: no state and no lock.
 */
#ifndef WEIR_GRAPH_CUT_H
#define WEIR_GRAPH_CUT_H

#include "graph/plan.h"

#define WEIR__NO_SEGMENT UINT32_MAX

typedef struct weir__segment {
    uint32_t first_item; /* In the cut's `items`. */
    uint32_t num_items;
    uint32_t first_wait; /* In the cut's `waits`: earlier segments of other branches. */
    uint32_t num_waits;
    uint32_t branch;           /* It directly follows the branch's previous segment, if any. */
    struct weir__green *green; /* What its branch's queue must be in. NULL: the stream's. */
    bool is_host;
    bool is_order_only; /* It does nothing, and takes no failure from what it waits for. */
    bool is_root;       /* It follows nothing in the plan. */
    bool is_awaited;    /* Another branch waits for it. */
} weir__segment;

typedef struct weir__cut {
    weir__segment *segments; /* In an order that the edges allow. */
    uint32_t *items;         /* The plan's, by segment. */
    uint32_t *segment_of; /* For each item. One that does nothing and follows nothing has none. */
    uint32_t *waits;
    uint32_t num_segments;
    uint32_t num_branches; /* The first is the launching stream itself. */
    bool is_cut;           /* Otherwise all items are one segment. */
} weir__cut;

/*
 * `green` is for items that have none. The nodes among the handles in `apart`, which may be NULL,
 * get segments of their own. The cut's memory lasts until `refs` is cleared.
 */
weir_status weir__cut_plan(const weir__plan *plan, struct weir__green *green,
                           const weir__ref_set *apart, weir__ref_set *refs, weir__cut *out);

#endif
