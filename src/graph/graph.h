/*
 * A graph is weir's own: nodes of saved work, and edges. The driver sees one only when it is
 * lowered, afresh for each executable. That is how each executable gets its own gates and staging,
 * and how one operation stays one node however many driver nodes it takes.
 */
#ifndef WEIR_GRAPH_GRAPH_H
#define WEIR_GRAPH_GRAPH_H

#include <weir/graph.h>

#include "core/hoard.h"
#include "graph/work.h"

/* Guarded by its graph's lock. The graph retains it. */
typedef struct weir_node {
    weir__handle handle;
    weir__work *work;
    struct weir_node **deps;
    size_t num_deps;
    size_t deps_capacity;
    size_t index; /* In the graph's nodes. */
} weir_node;

struct weir_graph {
    weir__handle handle;
    pthread_mutex_t lock; /* Guards all below, and the nodes. */
    weir_node **nodes;
    size_t num_nodes;
    size_t capacity;
    weir__work *native; /* What weir_graph_get_native() made. */
    CUgraph native_graph;
};

weir_status weir__graph_new(weir_context *context, const char *label, weir_graph **out);

/* With the graph locked, or not yet shared. The node retains `work`, and `*out` is borrowed. */
weir_status weir__graph_add(weir_graph *graph, weir__work *work, weir_node **out);

/* Likewise. An edge that exists already is fine. */
weir_status weir__node_add_dep(weir_node *node, weir_node *dep);

#endif
