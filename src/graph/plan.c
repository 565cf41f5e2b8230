#include "graph/plan.h"

#include "core/pinned.h"

#define UNPLACED UINT32_MAX

static void finalize_plan(void *handle) {
    weir__plan *plan = handle;
    for (uint32_t i = 0; i < plan->num_items; i++)
        weir_release(plan->items[i].work);
    weir__free(plan->items);
    weir__free(plan->deps);
    weir__free(plan->chain_bytes);
}

static const weir__class plan_class = {WEIR__INTERNAL, finalize_plan};

/* Three numbers for each node, which both passes below put to their own use. */
typedef struct scratch {
    uint32_t *stack;
    uint32_t *first;
    uint32_t *second;
} scratch;

static void place(weir__plan *plan, weir_node *node, uint32_t *position, uint32_t **next_dep) {
    weir__item *item = &plan->items[plan->num_items];
    *item = (weir__item){.work = weir_retain(node->work),
                         .deps = *next_dep,
                         .num_deps = (uint32_t)node->num_deps,
                         .chain = WEIR__NO_CHAIN,
                         .is_leaf = true};
    for (size_t i = 0; i < node->num_deps; i++) {
        uint32_t dep = position[node->deps[i]->index];
        plan->items[dep].is_leaf = false;
        *(*next_dep)++ = dep;
    }
    plan->num_entries += WEIR__MAX(node->work->op.num_entries, 1);
    position[node->index] = plan->num_items++;
}

/* Depth first, so nodes keep the order in which they were added wherever the edges allow. */
static void sort(weir__plan *plan, const weir_graph *graph, scratch s) {
    uint32_t *position = s.first;
    uint32_t *num_visited = s.second;
    uint32_t *next_dep = plan->deps;
    for (size_t i = 0; i < graph->num_nodes; i++)
        position[i] = UNPLACED;
    for (uint32_t root = 0; root < graph->num_nodes; root++) {
        size_t depth = 0;
        if (position[root] == UNPLACED)
            s.stack[depth++] = root;
        while (depth) {
            weir_node *node = graph->nodes[s.stack[depth - 1]];
            if (num_visited[node->index] == node->num_deps) {
                place(plan, node, position, &next_dep);
                depth--;
                continue;
            }
            size_t dep = node->deps[num_visited[node->index]++]->index;
            if (position[dep] == UNPLACED)
                s.stack[depth++] = (uint32_t)dep;
        }
    }
}

/* A chain whose last item comes before item `index` on some path, or else a new one. */
static uint32_t find_chain(weir__plan *plan, uint32_t index, scratch s) {
    const uint32_t *chain_ends = s.first;
    uint32_t *visitor = s.second;
    size_t depth = 0;
    s.stack[depth++] = index;
    while (depth) {
        const weir__item *item = &plan->items[s.stack[--depth]];
        for (uint32_t i = 0; i < item->num_deps; i++) {
            uint32_t dep = item->deps[i];
            uint32_t chain = plan->items[dep].chain;
            if (chain != WEIR__NO_CHAIN && chain_ends[chain] == dep)
                return chain;
            if (visitor[dep] != index)
                s.stack[depth++] = dep;
            visitor[dep] = index;
        }
    }
    return plan->num_chains++;
}

static void deal_chains(weir__plan *plan, scratch s) {
    for (uint32_t i = 0; i < plan->num_items; i++)
        s.second[i] = UNPLACED;
    for (uint32_t i = 0; i < plan->num_items; i++) {
        weir__item *item = &plan->items[i];
        if (!item->work->op.has_host_work)
            continue;
        item->chain = find_chain(plan, i, s);
        s.first[item->chain] = i;
        size_t *bytes = &plan->chain_bytes[item->chain];
        *bytes = WEIR__MAX(*bytes, item->work->op.staging_bytes);
    }
    for (uint32_t i = 0; i < plan->num_chains; i++)
        plan->staging_bytes =
            WEIR__MIN(plan->staging_bytes + plan->chain_bytes[i], WEIR__LARGEST_RING);
}

weir_status weir__plan_make(weir_graph *graph, weir__plan **out) {
    size_t count = graph->num_nodes;
    size_t num_edges = 0;
    for (size_t i = 0; i < count; i++)
        num_edges += graph->nodes[i]->num_deps;
    weir__plan *plan = weir__handle_new(graph->handle.context, &plan_class, sizeof *plan, NULL);
    if (!plan)
        return WEIR_ERR_OUT_OF_MEMORY;
    plan->items = weir__alloc_array(count, sizeof *plan->items);
    plan->deps = weir__alloc_array(num_edges, sizeof *plan->deps);
    plan->chain_bytes = weir__alloc_array(count, sizeof *plan->chain_bytes);
    uint32_t *numbers = weir__alloc_array(count, 3 * sizeof *numbers);
    bool has_memory = plan->items && plan->deps && plan->chain_bytes && numbers;
    if (has_memory) {
        scratch s = {numbers, numbers + count, numbers + 2 * count};
        sort(plan, graph, s);
        deal_chains(plan, s);
    }
    weir__free(numbers);
    return weir__hand_over(has_memory ? WEIR_OK : WEIR_ERR_OUT_OF_MEMORY, plan, out);
}

static weir_status emit_child(const weir__op *op, weir__site *site) {
    return weir__plan_emit(op->uses[0], site);
}

weir__op weir__plan_as_op(weir__plan *const *plan, const char *label) {
    static const weir__op_class child_class = {"child graph", emit_child};
    return (weir__op){.cls = &child_class,
                      .label = label,
                      .uses = (void *const *)plan,
                      .num_uses = 1,
                      .num_entries = (*plan)->num_entries,
                      .has_host_work = (*plan)->num_chains > 0,
                      .staging_bytes = (*plan)->staging_bytes};
}
