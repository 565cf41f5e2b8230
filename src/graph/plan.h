/*
 * A plan: a snapshot of a graph, in topological order.
 *
 * It retains its nodes and their work, so later edits of the graph do not affect it. Only its maker
 * writes to it, before sharing it. After that, any thread may read it without a lock.
 *
 * A binding or an edit derives a new plan, which shares all that it leaves alone: the topology, and
 * most pages of its items (graph/items.h).
 */
#ifndef WEIR_GRAPH_PLAN_H
#define WEIR_GRAPH_PLAN_H

#include "graph/items.h"

/* Sums over a plan's items, so that a change of one item need not visit the others. */
typedef struct weir__totals {
    /* Of the items that weir__is_lowered(). */
    uint32_t num_entries;        /* Of their operations, one by one. */
    uint32_t num_launch_entries; /* Of one launch as a driver graph. */
    uint32_t num_allocating;     /* They use a buffer that belongs to the graph. */
    /* Of the enabled items. */
    uint32_t num_unplaced; /* They may use SMs, and have no partition of their own. */
    uint32_t num_with_host_work;
    uint32_t num_cuts; /* They have that, or event nodes: see graph/cut.h. */
    uint32_t num_unbound;
    /* Of all. */
    uint64_t num_nested; /* The nodes in their children and bodies, at any depth. */
} weir__totals;

/* An internal handle. Once shared it never changes. */
typedef struct weir__plan {
    weir__handle handle;
    uint64_t serial;
    /* Of the plan that it was derived from, or 0. Its own, once an executable has taken it. */
    uint64_t base_serial;
    struct weir__topology *topology;
    const uint32_t *deps; /* In the topology. */
    uint32_t num_items;
    uint32_t num_deps;
    weir__totals totals;
    size_t staging_bytes;      /* No item could use more. */
    uint32_t depth;            /* 1 without children or bodies. */
    struct weir__green *green; /* An executable's, for the items that have none of their own. */
    weir__items tree;
} weir__plan;

/* Locks the graph. */
weir_status weir__plan_make(weir_graph *graph, weir__plan **out);

/* Makes a plan that equals `plan`, in constant time. */
weir_status weir__plan_derive(const weir__plan *plan, weir__plan **out);

/*
 * Changes an item of a derived plan that is not shared yet, and retains `work`. That must not
 * change afterwards, unless weir__plan_count() takes it out of the totals meanwhile.
 */
weir_status weir__plan_set(weir__plan *plan, uint32_t index, weir__work *work, bool is_enabled);

/* Adds an item to the totals, or with a `sign` of -1 takes it out. */
void weir__plan_count(weir__plan *plan, const weir__item *item, int sign);

/*
 * Makes a plan of some items, given in rising order, with the edges among them. The work in
 * `before` comes ahead of them all, and that in `after` behind. It borrows the nodes of `plan`.
 */
weir_status weir__plan_subset(const weir__plan *plan, const uint32_t *items, uint32_t count,
                              const weir__ref_set *before, const weir__ref_set *after,
                              weir__plan **out);

/* The plan that `handle` is, or NULL. */
const weir__plan *weir__as_plan(const void *handle);

/* Finds an executable's item for a node, which is an argument of the call. */
weir_status weir__plan_find(const weir__plan *plan, const weir_node *node, uint32_t *index);

/*
 * The two limits on nesting. Code that walks plans recurses once for each level, and visits each
 * copy of a child.
 */
weir_status weir__save_for_node(weir_context *context, const weir__op *op, weir__work **out);
weir_status weir__plan_check_size(const weir__plan *plan, const char *label);

/* Refuses a plan that still has an unbound span. */
weir_status weir__plan_check_bound(const weir__plan *plan);

/* Whether an executable runs it from the host, between its driver graphs. */
bool weir__is_cut(const weir__op *op);

/* Whether a driver executable can disable it in place. */
bool weir__can_switch(const weir__op *op);

/*
 * Whether an executable gets the item. It gets a disabled one too, where that costs little and
 * cannot fail, so that enabling it needs no new executable.
 */
bool weir__is_lowered(const weir__item *item);

static inline const weir__item *weir__plan_item(const weir__plan *plan, uint32_t index) {
    return weir__items_get(&plan->tree, index);
}

/* The first item from `index` on that is newer than the plan `serial`, or at least `num_items`. */
static inline uint32_t weir__plan_next_change(const weir__plan *plan, uint32_t index,
                                              uint64_t serial) {
    return weir__items_find_newer(&plan->tree, index, serial);
}

static inline bool weir__does_nothing(const weir__item *item) {
    return !weir__is_lowered(item) || item->work->op.cls->emit == weir__emit_nothing;
}

/* The partition in which an item runs. NULL: wherever the enclosing graph runs. */
static inline struct weir__green *weir__item_green(const weir__plan *plan, const weir__item *item) {
    return item->work->op.green ? item->work->op.green : plan->green;
}

static inline const uint32_t *weir__item_deps(const weir__plan *plan, const weir__item *item) {
    return plan->deps + item->first_dep;
}

#endif
