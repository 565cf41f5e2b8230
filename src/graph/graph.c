#include "graph/graph.h"

static void finalize_node(void *handle) {
    weir_node *node = handle;
    weir_release(node->work);
    weir__free(node->deps);
}

static void finalize_graph(void *handle) {
    weir_graph *graph = handle;
    for (size_t i = 0; i < graph->num_nodes; i++)
        weir_release(graph->nodes[i]);
    weir__free(graph->nodes);
    weir_release(graph->native);
}

static const weir__class node_class = {WEIR__NODE, finalize_node};
static const weir__class graph_class = {WEIR__GRAPH, finalize_graph};

weir_status weir__graph_new(weir_context *context, const char *label, weir_graph **out) {
    *out = weir__handle_new(context, &graph_class, sizeof **out, label);
    if (!*out)
        return WEIR_ERR_OUT_OF_MEMORY;
    weir__mutex_init(&(*out)->lock);
    return WEIR_OK;
}

weir_status weir__graph_add(weir_graph *graph, weir__work *work, weir_node **out) {
    WEIR__TRY(
        weir__reserve(&graph->nodes, &graph->capacity, graph->num_nodes + 1, sizeof(weir_node *)));
    weir_node *node =
        weir__handle_new(graph->handle.context, &node_class, sizeof *node, work->op.label);
    if (!node)
        return WEIR_ERR_OUT_OF_MEMORY;
    node->work = weir_retain(work);
    node->index = graph->num_nodes;
    graph->nodes[graph->num_nodes++] = node;
    *out = node;
    return WEIR_OK;
}

weir_status weir__node_add_dep(weir_node *node, weir_node *dep) {
    for (size_t i = 0; i < node->num_deps; i++)
        if (node->deps[i] == dep)
            return WEIR_OK;
    WEIR__TRY(
        weir__reserve(&node->deps, &node->deps_capacity, node->num_deps + 1, sizeof(weir_node *)));
    node->deps[node->num_deps++] = dep;
    return WEIR_OK;
}

size_t weir_graph_count_nodes(weir_graph *graph) {
    if (!weir__is(graph, WEIR__GRAPH))
        return 0;
    pthread_mutex_lock(&graph->lock);
    size_t count = graph->num_nodes;
    pthread_mutex_unlock(&graph->lock);
    return count;
}
