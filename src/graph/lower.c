/* Turns a plan into driver nodes, by emitting each item into a capture after its dependencies. */
#include "core/host_site.h"
#include "core/stream.h"
#include "graph/plan.h"

typedef struct node_set {
    CUgraphNode *nodes;
    size_t count;
    size_t capacity;
} node_set;

typedef struct lowering {
    const weir__plan *plan;
    weir__site *site;
    weir__host_site *chains;
    node_set *ends; /* The last driver nodes of each item. */
    node_set start; /* What the plan as a whole comes after. */
    node_set after;
} lowering;

static weir_status add_all(node_set *set, const CUgraphNode *nodes, size_t count) {
    size_t old_count = set->count;
    WEIR__TRY(weir__reserve(&set->nodes, &set->capacity, old_count + count, sizeof(CUgraphNode)));
    for (size_t i = 0; i < count; i++) {
        size_t same = 0;
        while (same < old_count && set->nodes[same] != nodes[i])
            same++;
        if (same == old_count)
            set->nodes[set->count++] = nodes[i];
    }
    return WEIR_OK;
}

static weir_status add_frontier(node_set *set, weir__site *site) {
    weir__frontier frontier;
    WEIR__TRY(weir__get_frontier(site->context, site->stream, &frontier));
    return add_all(set, frontier.nodes, frontier.count);
}

/* Gives each chain a part of the site's ring, in proportion to what it could use. */
static weir_status share_ring(lowering *l) {
    const weir__plan *plan = l->plan;
    const weir__host_site *host = l->site->host;
    uint64_t wanted = 0;
    uint64_t least = 0;
    for (uint32_t i = 0; i < plan->num_chains; i++) {
        wanted += plan->chain_bytes[i];
        least += plan->chain_bytes[i] ? WEIR__SMALLEST_RING : 0;
    }
    if (least > host->ring_bytes)
        return weir__fail(WEIR_ERR_OUT_OF_MEMORY,
                          "%zu bytes of staging are too few for so many parallel copies",
                          host->ring_bytes);
    char *next = host->ring;
    for (uint32_t i = 0; i < plan->num_chains; i++) {
        uint64_t bytes = plan->chain_bytes[i];
        if (bytes == 0)
            continue;
        if (wanted > host->ring_bytes) {
            uint64_t extra = (host->ring_bytes - least) * bytes / wanted;
            bytes = WEIR__SMALLEST_RING + extra / WEIR__SMALLEST_RING * WEIR__SMALLEST_RING;
        }
        l->chains[i].ring = next;
        l->chains[i].ring_bytes = bytes;
        next += bytes;
    }
    return WEIR_OK;
}

static weir_status equip_chains(lowering *l) {
    const weir__host_site *host = l->site->host;
    for (uint32_t i = 0; i < l->plan->num_chains; i++) {
        weir__host_site *chain = &l->chains[i];
        /* A child's first chain carries on that of its parent, which waits for all of the child. */
        *chain = (weir__host_site){
            .script = i == 0 ? host->script : NULL, .scripts = host->scripts, .hoard = host->hoard};
        if (host->scripts && !chain->script) {
            WEIR__TRY(weir__hoard_script(host->hoard, l->site->context, &chain->script));
            weir__list_push(host->scripts, &chain->script->link);
        }
    }
    return share_ring(l);
}

static weir_status emit_item(lowering *l, uint32_t index) {
    const weir__item *item = &l->plan->items[index];
    l->after.count = 0;
    if (item->num_deps == 0)
        WEIR__TRY(add_all(&l->after, l->start.nodes, l->start.count));
    for (uint32_t i = 0; i < item->num_deps; i++)
        WEIR__TRY(add_all(&l->after, l->ends[item->deps[i]].nodes, l->ends[item->deps[i]].count));
    WEIR__TRY(weir__set_frontier(l->site, l->after.nodes, l->after.count));

    weir__host_site no_chain = {.scripts = l->site->host->scripts, .hoard = l->site->host->hoard};
    weir__site site = *l->site;
    site.host = item->chain == WEIR__NO_CHAIN ? &no_chain : &l->chains[item->chain];
    WEIR__TRY(item->work->op.cls->emit(&item->work->op, &site));
    return add_frontier(&l->ends[index], l->site);
}

static weir_status emit_all(lowering *l) {
    const weir__plan *plan = l->plan;
    WEIR__TRY(equip_chains(l));
    WEIR__TRY(add_frontier(&l->start, l->site));
    for (uint32_t i = 0; i < plan->num_items; i++)
        WEIR__TRY(emit_item(l, i));
    l->after.count = 0;
    for (uint32_t i = 0; i < plan->num_items; i++)
        if (plan->items[i].is_leaf)
            WEIR__TRY(add_all(&l->after, l->ends[i].nodes, l->ends[i].count));
    return weir__set_frontier(l->site, l->after.nodes, l->after.count);
}

weir_status weir__plan_emit(const weir__plan *plan, weir__site *site) {
    if (plan->num_items == 0)
        return WEIR_OK;
    lowering l = {.plan = plan,
                  .site = site,
                  .chains = weir__alloc_array(plan->num_chains, sizeof(weir__host_site)),
                  .ends = weir__alloc_array(plan->num_items, sizeof(node_set))};
    weir_status status = l.chains && l.ends ? emit_all(&l) : WEIR_ERR_OUT_OF_MEMORY;
    for (uint32_t i = 0; l.ends && i < plan->num_items; i++)
        weir__free(l.ends[i].nodes);
    weir__free(l.ends);
    weir__free(l.chains);
    weir__free(l.start.nodes);
    weir__free(l.after.nodes);
    return status;
}

static weir_status emit_root(weir__plan *plan, weir__site *site) {
    weir__host_site *host = site->host;
    if (!host->hoard) {
        weir__frontier frontier;
        WEIR__TRY(weir__get_frontier(site->context, site->stream, &frontier));
        WEIR__TRY(weir__hoard_for_graph(site->context, frontier.graph, &host->hoard));
    }
    WEIR__TRY(weir__hoard_add(host->hoard, plan));
    if (plan->staging_bytes)
        WEIR__TRY(weir__host_site_add_ring(host, site->context, plan->staging_bytes));
    return weir__plan_emit(plan, site);
}

weir_status weir__plan_lower(weir__plan *plan, weir__hoard *hoard, weir__list *scripts,
                             CUgraph *out) {
    weir_context *context = plan->handle.context;
    weir__queue *queue;
    *out = NULL;
    WEIR__TRY(weir__queue_take(context, WEIR__FOR_LOWERING, &queue));
    weir_status status = weir__queue_begin_capture(queue, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (status == WEIR_OK) {
        weir__host_site host = {.scripts = scripts, .hoard = hoard};
        status = emit_root(plan, &(weir__site){context, queue->native, true, &host});
        CUresult result = weir__queue_end_capture(queue, out);
        if (status == WEIR_OK)
            status = weir__check_result(context, result, "StreamEndCapture");
    }
    weir__queue_leave(queue);
    if (status != WEIR_OK && *out) {
        context->cu->GraphDestroy(*out);
        *out = NULL;
    }
    return status;
}
