/* Makes plans: sorts a graph's nodes, and sums up what they need. */
#include "graph/plan.h"

#include <inttypes.h>
#include <stdlib.h>

/* Finds a node's item. */
typedef struct entry {
    uint64_t serial;
    weir_node *node; /* Retained. */
    uint32_t index;
} entry;

/* An internal handle: what a plan shares with all that are derived from it. */
typedef struct weir__topology {
    weir__handle handle;
    size_t num_entries;
    entry entries[]; /* In the order of addition. The plan's `deps` follow. */
} topology;

static void finalize_topology(void *handle) {
    const topology *self = handle;
    for (size_t i = 0; i < self->num_entries; i++)
        weir_release(self->entries[i].node);
}

static void finalize_plan(void *handle) {
    weir__plan *plan = handle;
    weir__items_release(&plan->tree);
    weir_release(plan->topology);
}

static const weir__class plan_class = {WEIR__INTERNAL, finalize_plan};

/* A plan that is being made. */
typedef struct draft {
    weir__plan *plan;
    uint32_t *deps;
} draft;

/* An empty plan with room for so many entries, items and edges. */
static weir_status begin_draft(weir_context *context, size_t num_entries, size_t num_items,
                               size_t num_deps, draft *out) {
    static const weir__class topology_class = {WEIR__INTERNAL, finalize_topology};
    WEIR_AUTO weir__plan *plan = weir__handle_new(context, &plan_class, sizeof *plan, NULL);
    if (!plan)
        return WEIR_ERR_OUT_OF_MEMORY;
    plan->serial = weir__new_serial();
    plan->totals.num_launch_entries = 1;
    plan->depth = 1;
    plan->topology = weir__handle_new(
        context, &topology_class,
        sizeof(topology) + num_entries * sizeof(entry) + num_deps * sizeof(uint32_t), NULL);
    if (!plan->topology)
        return WEIR_ERR_OUT_OF_MEMORY;
    WEIR__TRY(weir__items_create(context, num_items, plan->serial, &plan->tree));
    *out = (draft){weir_retain(plan), (uint32_t *)(void *)(plan->topology->entries + num_entries)};
    plan->deps = out->deps;
    return WEIR_OK;
}

static weir__item *draft_item(const draft *d, uint32_t index) {
    return (weir__item *)weir__plan_item(d->plan, index);
}

static weir__item *append(const draft *d, weir_node *node, weir__work *work, bool is_enabled) {
    weir__plan *plan = d->plan;
    weir__item *item = draft_item(d, plan->num_items++);
    *item = (weir__item){node,           weir_retain(work), plan->serial,
                         plan->num_deps, .is_leaf = true,   .is_enabled = is_enabled};
    weir__plan_count(plan, item, 1);
    return item;
}

/* To the item that was appended last. */
static void add_dep(const draft *d, weir__item *item, uint32_t dep) {
    draft_item(d, dep)->is_leaf = false;
    item->num_deps++;
    d->deps[d->plan->num_deps++] = dep;
}

/* What an item needs. */

static bool nests(const weir__op *op) {
    const weir_node_kind kind = op->cls->kind;
    return kind == WEIR_NODE_CHILD || kind == WEIR_NODE_IF || kind == WEIR_NODE_WHILE ||
           kind == WEIR_NODE_SWITCH;
}

static bool needs_partition(const weir__op *op) {
    static const bool uses_sms[] = {
        [WEIR_NODE_KERNEL] = true, [WEIR_NODE_COPY] = true, [WEIR_NODE_FILL] = true,
        [WEIR_NODE_MIPGEN] = true, [WEIR_NODE_IF] = true,   [WEIR_NODE_WHILE] = true,
        [WEIR_NODE_SWITCH] = true, [WEIR_NODE_RAW] = true};
    if (op->green)
        return false;
    if (op->cls->kind != WEIR_NODE_CHILD)
        return uses_sms[op->cls->kind];
    const weir__plan *child = op->uses[0];
    return child->totals.num_unplaced && !child->green;
}

static bool has_allocations(const weir__op *op) {
    for (size_t i = 0; i < op->num_uses; i++) {
        const weir__plan *inner = weir__as_plan(op->uses[i]);
        if (inner ? inner->totals.num_allocating > 0
                  : weir__is(op->uses[i], WEIR__BUFFER) && weir__is_symbolic(op->uses[i]))
            return true;
    }
    return false;
}

bool weir__is_cut(const weir__op *op) {
    const weir_node_kind kind = op->cls->kind;
    if (op->cls->is_order_only)
        return false;
    return op->has_host_work || kind == WEIR_NODE_EVENT_RECORD || kind == WEIR_NODE_EVENT_WAIT ||
           (kind == WEIR_NODE_CHILD && ((const weir__plan *)op->uses[0])->totals.num_cuts);
}

static bool uses_a(const weir__op *op, weir__type type) {
    for (size_t i = 0; i < op->num_uses; i++)
        if (weir__is(op->uses[i], type))
            return true;
    return false;
}

bool weir__can_switch(const weir__op *op) {
    /* Borrowed memory can be taken back while the node is disabled. */
    for (size_t i = 0; i < op->num_uses; i++)
        if (op->uses[i] && ((const weir__handle *)op->uses[i])->backing)
            return false;
    /*
     * cuda.h allows memsets and copies too. But on an H100 with driver 580, what followed a
     * disabled memset overtook the copy before that memset.
     */
    return op->cls->kind == WEIR_NODE_KERNEL;
}

/* A partition can refuse a kernel's condition, and its clusters. */
bool weir__is_lowered(const weir__item *item) {
    const weir__op *op = &item->work->op;
    return item->is_enabled ||
           (weir__can_switch(op) && !op->cls->can_become && !uses_a(op, WEIR__CONDITION));
}

/*
 * On an H200, a graph of kernels takes one entry in the driver's queue whatever its size or shape,
 * and each copy in it about one more.
 */
static uint32_t count_launch_entries(const weir__op *op) {
    enum { GUESS_FOR_RAW = 8 };
    const weir_node_kind kind = op->cls->kind;
    if (kind == WEIR_NODE_KERNEL || op->cls->emit == weir__emit_nothing)
        return 0;
    if (kind == WEIR_NODE_CHILD)
        return ((const weir__plan *)op->uses[0])->totals.num_launch_entries;
    return kind == WEIR_NODE_RAW ? GUESS_FOR_RAW : WEIR__MAX(op->num_entries, 1);
}

/* Of its deepest child or body, or 0. */
static uint32_t depth_inside(const weir__op *op) {
    uint32_t depth = 0;
    for (size_t i = 0; nests(op) && i < op->num_uses; i++) {
        const weir__plan *inner = weir__as_plan(op->uses[i]);
        depth = inner ? WEIR__MAX(depth, inner->depth) : depth;
    }
    return depth;
}

void weir__plan_count(weir__plan *plan, const weir__item *item, int sign) {
    const weir__op *op = &item->work->op;
    weir__totals *totals = &plan->totals;
    const uint32_t one = (uint32_t)sign;
    for (size_t i = 0; nests(op) && i < op->num_uses; i++) {
        const weir__plan *inner = weir__as_plan(op->uses[i]);
        if (!inner)
            continue;
        totals->num_nested += (uint64_t)sign * (inner->num_items + inner->totals.num_nested);
        plan->depth = WEIR__MAX(plan->depth, inner->depth + 1);
    }
    if (!weir__is_lowered(item))
        return;
    totals->num_entries += one * WEIR__MAX(op->num_entries, 1);
    totals->num_launch_entries += one * count_launch_entries(op);
    totals->num_allocating += one * has_allocations(op);
    if (!item->is_enabled)
        return;
    totals->num_unplaced += one * needs_partition(op);
    totals->num_with_host_work += one * op->has_host_work;
    totals->num_cuts += one * weir__is_cut(op);
    totals->num_unbound += one * op->is_unbound;
    plan->staging_bytes = WEIR__MAX(plan->staging_bytes, op->staging_bytes);
}

/* Making a plan of a graph. */

/* A node that waits for its dependencies to be placed. */
typedef struct frame {
    weir_node *node;
    weir__link *next_dep;
} frame;

/* Dependencies are sorted, so that equal graphs give equal plans and driver graphs. */
static frame visit(weir_node *node, uint64_t mark) {
    node->mark = mark;
    return (frame){node, weir__sorted_neighbours(node, WEIR__BEFORE)->first};
}

static void place(const draft *d, weir_node *node) {
    node->index = d->plan->num_items;
    weir__item *item = append(d, node, node->work, node->is_enabled);
    WEIR__EACH (dep, &node->neighbours[WEIR__BEFORE].list, weir__neighbour, link)
        add_dep(d, item, dep->node->index);
}

/* Depth first, so nodes keep the order in which they were added wherever the edges allow. */
static void sort(const draft *d, weir_graph *graph, frame *stack) {
    topology *shared = d->plan->topology;
    const uint64_t mark = ++graph->last_mark;
    WEIR__EACH (root, &graph->nodes, weir_node, link) {
        size_t depth = 0;
        if (root->mark != mark)
            stack[depth++] = visit(root, mark);
        while (depth) {
            frame *top = &stack[depth - 1];
            if (!top->next_dep) {
                place(d, top->node);
                depth--;
                continue;
            }
            weir_node *dep = WEIR__OUTER(top->next_dep, weir__neighbour, link)->node;
            top->next_dep = top->next_dep->next;
            if (dep->mark != mark)
                stack[depth++] = visit(dep, mark);
        }
        shared->entries[shared->num_entries++] =
            (entry){root->serial, weir_retain(root), root->index};
    }
}

static weir_status read_graph(weir_graph *graph, draft *out) {
    const size_t count = graph->num_nodes;
    size_t num_edges = 0;
    WEIR__EACH (node, &graph->nodes, weir_node, link)
        num_edges += node->neighbours[WEIR__BEFORE].count;
    frame *stack = weir__alloc_array(count, sizeof *stack);
    const weir_status status =
        stack ? begin_draft(graph->handle.context, count, count, num_edges, out)
              : WEIR_ERR_OUT_OF_MEMORY;
    if (status == WEIR_OK)
        sort(out, graph, stack);
    weir__free(stack);
    return status;
}

weir_status weir__plan_make(weir_graph *graph, weir__plan **out) {
    draft d;
    pthread_mutex_lock(&graph->lock);
    const weir_status status = read_graph(graph, &d);
    pthread_mutex_unlock(&graph->lock);
    WEIR__TRY(status);
    return weir__return_handle(weir__plan_check_size(d.plan, graph->handle.label), d.plan, out);
}

/* Making a plan of another. */

weir_status weir__plan_derive(const weir__plan *plan, weir__plan **out) {
    weir__plan *copy = *out =
        weir__handle_new(plan->handle.context, &plan_class, sizeof *copy, NULL);
    if (!copy)
        return WEIR_ERR_OUT_OF_MEMORY;
    copy->serial = weir__new_serial();
    copy->base_serial = plan->serial;
    copy->topology = weir_retain(plan->topology);
    copy->deps = plan->deps;
    weir__items_copy(&copy->tree, &plan->tree);
    copy->num_items = plan->num_items;
    copy->num_deps = plan->num_deps;
    copy->totals = plan->totals;
    copy->staging_bytes = plan->staging_bytes;
    copy->depth = plan->depth;
    copy->green = plan->green;
    return WEIR_OK;
}

/* A maximum cannot be taken apart, so it is found anew when a child or a body is replaced. */
static void measure_depth(weir__plan *plan) {
    plan->depth = 1;
    for (uint32_t i = 0; i < plan->num_items; i++)
        plan->depth = WEIR__MAX(plan->depth, depth_inside(&weir__plan_item(plan, i)->work->op) + 1);
}

WEIR__HOT weir_status weir__plan_set(weir__plan *plan, uint32_t index, weir__work *work,
                                     bool is_enabled) {
    weir__item *item;
    WEIR__TRY(weir__items_change(&plan->tree, index, plan->serial, &item));
    WEIR_AUTO weir__work *old = item->work;
    weir__plan_count(plan, item, -1);
    item->work = weir_retain(work);
    item->is_enabled = is_enabled;
    weir__plan_count(plan, item, 1);
    if (work != old && depth_inside(&old->op))
        measure_depth(plan);
    return WEIR_OK;
}

/* Appends each work behind all that the plan has by then. They borrow `node`, for errors. */
static void append_in_a_row(const draft *d, weir_node *node, const weir__ref_set *works) {
    for (size_t i = 0; i < works->count; i++) {
        const uint32_t count = d->plan->num_items;
        weir__item *item = append(d, node, works->handles[i], true);
        for (uint32_t j = i ? count - 1 : 0; j < count; j++)
            if (draft_item(d, j)->is_leaf)
                add_dep(d, item, j);
    }
}

static int compare_indices(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

weir_status weir__plan_subset(const weir__plan *plan, const uint32_t *items, uint32_t count,
                              const weir__ref_set *before, const weir__ref_set *after,
                              weir__plan **out) {
    const uint32_t first = (uint32_t)before->count;
    const size_t num_items = first + count + after->count;
    size_t num_deps = 2 * num_items;
    for (uint32_t i = 0; i < count; i++)
        num_deps += weir__plan_item(plan, items[i])->num_deps;
    draft d;
    WEIR__TRY(begin_draft(plan->handle.context, 0, num_items, num_deps, &d));
    weir_node *first_node = weir__plan_item(plan, items[0])->node;
    append_in_a_row(&d, first_node, before);
    for (uint32_t i = 0; i < count; i++) {
        const weir__item *item = weir__plan_item(plan, items[i]);
        weir__item *copy = append(&d, item->node, item->work, item->is_enabled);
        for (uint32_t j = 0; j < item->num_deps; j++) {
            const uint32_t *found =
                bsearch(&weir__item_deps(plan, item)[j], items, i, sizeof *items, compare_indices);
            if (found)
                add_dep(&d, copy, first + (uint32_t)(found - items));
        }
        if (first && !copy->num_deps)
            add_dep(&d, copy, first - 1);
    }
    append_in_a_row(&d, first_node, after);
    d.plan->green = plan->green;
    *out = d.plan;
    return WEIR_OK;
}

const weir__plan *weir__as_plan(const void *handle) {
    return handle && ((const weir__handle *)handle)->cls == &plan_class ? handle : NULL;
}

static int compare_serials(const void *left, const void *right) {
    const uint64_t a = ((const entry *)left)->serial;
    const uint64_t b = ((const entry *)right)->serial;
    return (a > b) - (a < b);
}

weir_status weir__plan_find(const weir__plan *plan, const weir_node *node, uint32_t *index) {
    WEIR__TRY(weir__check_live_node(plan->handle.context, node, "node"));
    const entry *found = bsearch(&(entry){node->serial}, plan->topology->entries,
                                 plan->topology->num_entries, sizeof *found, compare_serials);
    if (found && found->node == node) {
        *index = found->index;
        return WEIR_OK;
    }
    return weir__invalid("%s node \"%s\" is not in this executable: it is another graph's, or was "
                         "added later",
                         weir_node_kind_name(node->kind), node->handle.label);
}

weir_status weir__plan_check_size(const weir__plan *plan, const char *label) {
    if (plan->totals.num_nested <= WEIR_MAX_NESTED_NODES)
        return WEIR_OK;
    return weir__invalid("the children and bodies of \"%s\" come to %" PRIu64
                         " nodes, as each copy "
                         "counts, but WEIR_MAX_NESTED_NODES is %d",
                         label, plan->totals.num_nested, WEIR_MAX_NESTED_NODES);
}

weir_status weir__save_for_node(weir_context *context, const weir__op *op, weir__work **out) {
    if (depth_inside(op) >= WEIR_MAX_GRAPH_DEPTH)
        return weir__invalid(
            "%s node \"%s\" would nest graphs %d deep, but WEIR_MAX_GRAPH_DEPTH is %d",
            weir_node_kind_name(op->cls->kind), op->label ? op->label : "",
            WEIR_MAX_GRAPH_DEPTH + 1, WEIR_MAX_GRAPH_DEPTH);
    return weir__work_save(context, op, out);
}

weir_status weir__plan_check_bound(const weir__plan *plan) {
    for (uint32_t i = 0; plan->totals.num_unbound && i < plan->num_items; i++) {
        const weir__item *item = weir__plan_item(plan, i);
        if (item->is_enabled && item->work->op.is_unbound)
            return weir__invalid("%s node \"%s\" has an unbound span, so it needs a binding from "
                                 "weir_graph_launch_with",
                                 weir_node_kind_name(item->node->kind), item->node->handle.label);
    }
    return WEIR_OK;
}
