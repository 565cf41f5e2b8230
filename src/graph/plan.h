/* A plan: a graph at one moment, in an order in which it can be emitted. It never changes. */
#ifndef WEIR_GRAPH_PLAN_H
#define WEIR_GRAPH_PLAN_H

#include "graph/graph.h"

#define WEIR__NO_CHAIN UINT32_MAX

typedef struct weir__item {
    weir__work *work;
    const uint32_t *deps; /* Earlier items. */
    uint32_t num_deps;
    /*
     * Items with host work are dealt into chains, in each of which one ends before the next starts.
     * A chain needs one lane and one ring, so parallel branches never wait for each other's.
     */
    uint32_t chain;
    bool is_leaf;
} weir__item;

/* An internal handle. */
typedef struct weir__plan {
    weir__handle handle;
    weir__item *items;
    uint32_t *deps;
    size_t *chain_bytes; /* The staging that each chain could use. */
    uint32_t num_items;
    uint32_t num_chains;
    uint32_t num_entries;
    size_t staging_bytes;
} weir__plan;

/* With the graph locked. */
weir_status weir__plan_make(weir_graph *graph, weir__plan **out);

/* An operation that emits the plan in place. It borrows `*plan`, the variable included. */
weir__op weir__plan_as_op(weir__plan *const *plan, const char *label);

/* lower.c: emits the plan into the capture that is open at `site`. */
weir_status weir__plan_emit(const weir__plan *plan, weir__site *site);

/*
 * lower.c, inside a scope: makes a driver graph. With `scripts`, its host work is added to that
 * list and kept in `hoard`. With both NULL it has driver host nodes, and owns all that it uses.
 */
weir_status weir__plan_lower(weir__plan *plan, weir__hoard *hoard, weir__list *scripts,
                             CUgraph *out);

#endif
