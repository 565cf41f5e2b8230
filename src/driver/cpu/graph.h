/* Graphs, and the user objects that they hold. */
#ifndef WEIR_DRIVER_CPU_GRAPH_H
#define WEIR_DRIVER_CPU_GRAPH_H

#include "driver/cpu/stream.h"

struct CUgraph_st {
    weir__list nodes; /* In the order of their addition. */
    weir__list holdings;
    bool is_capturing;

    /* While an executable's graph runs. */
    cpu_node *runner;
    size_t num_unfinished;
};

CUgraph weir__cpu_graph_create(void);
void weir__cpu_graph_destroy(CUgraph graph);

/* A deep copy that holds the same user objects, or NULL. */
CUgraph weir__cpu_graph_clone(CUgraph original);

/* Checks that the nodes belong to the graph. */
CUresult weir__cpu_graph_check_nodes(CUgraph graph, cpu_node *const *nodes, size_t count);

/* Adds `node`, which it takes over, after the given nodes of the graph. */
CUresult weir__cpu_graph_add(CUgraph graph, cpu_node *node, cpu_node *const *after, size_t count);

/* The graph inside `node`, or NULL. */
CUgraph weir__cpu_child_of(cpu_node *node);

/* The step of a node that stands for a graph: it is done when all of the graph's nodes are. */
bool weir__cpu_step_graph(cpu_node *runner, CUgraph graph);

void weir__cpu_user_object_retain(CUuserObject object, size_t count);
void weir__cpu_user_object_release(CUuserObject object, size_t count);
void weir__cpu_await_destructors(void);

#endif
