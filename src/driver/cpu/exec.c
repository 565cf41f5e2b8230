/* Executables: a private clone of a graph, whose nodes run in place, one launch at a time. */
#include <stdlib.h>

#include "driver/cpu/capture.h"

struct CUgraphExec_st {
    cpu_object object;
    size_t num_refs; /* The handle, and each launch in flight. */
    CUgraph graph;
    cpu_nodes event_nodes; /* Those of child graphs too. */
    cpu_mark *last_launch;
};

typedef struct launch {
    CUgraphExec exec;
    cpu_mark *previous;
    cpu_mark *end;
    cpu_mark *event_marks[]; /* One for each event node, until they are bound. */
} launch;

static void finish_graph_node(cpu_node *node) {
    for (size_t i = 0; i < node->dependents.count; i++)
        if (--node->dependents.items[i]->num_unmet == 0)
            weir__cpu_start(node->dependents.items[i], node->run.context);
    if (--node->graph->num_unfinished == 0)
        weir__cpu_resume(node->graph->runner);
}

bool weir__cpu_step_graph(cpu_node *runner, CUgraph graph) {
    if (runner->run.stage++ > 0 || !graph->nodes.first)
        return true;
    graph->runner = runner;
    WEIR__EACH (node, &graph->nodes, cpu_node, link) {
        graph->num_unfinished++;
        node->on_done = finish_graph_node;
        node->num_unmet = node->dependencies.count;
        if (node->num_unmet == 0)
            weir__cpu_start(node, runner->run.context);
    }
    return false;
}

static void release_exec(void *object) {
    CUgraphExec exec = object;
    if (--exec->num_refs > 0)
        return;
    weir__cpu_mark_release(exec->last_launch);
    weir__cpu_nodes_clear(&exec->event_nodes);
    weir__cpu_graph_destroy(exec->graph);
    free(exec);
}

static const cpu_type exec_type = {.destroy = release_exec, .is_unsafe = true};

static bool step_launch(cpu_node *node) {
    launch *work = weir__cpu_data(node);
    const cpu_nodes *event_nodes = &work->exec->event_nodes;
    if (!weir__cpu_mark_await(work->previous, node))
        return false;
    for (size_t i = 0; node->run.stage == 0 && i < event_nodes->count; i++) {
        weir__cpu_event_node_bind(event_nodes->items[i], work->event_marks[i]);
        work->event_marks[i] = NULL;
    }
    if (!weir__cpu_step_graph(node, work->exec->graph))
        return false;
    weir__cpu_mark_pass(work->end);
    return true;
}

static void release_launch(cpu_node *node) {
    launch *work = weir__cpu_data(node);
    for (size_t i = 0; i < work->exec->event_nodes.count; i++)
        weir__cpu_mark_release(work->event_marks[i]);
    weir__cpu_mark_release(work->previous);
    weir__cpu_mark_release(work->end);
    release_exec(work->exec);
}

static const cpu_kind launch_kind = {.step = step_launch, .release = release_launch};

static CUresult list_event_nodes(CUgraph graph, cpu_nodes *found) {
    WEIR__EACH (node, &graph->nodes, cpu_node, link) {
        if (weir__cpu_is_event_node(node))
            CPU_TRY(weir__cpu_nodes_add(found, &node, 1));
        else if (weir__cpu_child_of(node))
            CPU_TRY(list_event_nodes(weir__cpu_child_of(node), found));
    }
    return CUDA_SUCCESS;
}

CUresult weir__cpu_GraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph,
                                             unsigned long long flags) {
    CPU_ENTER();
    const unsigned long long known = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                                     CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
    CUcontext context;
    CPU_TRY(weir__cpu_current(&context));
    CPU_TRY(weir__cpu_error(context));
    CPU_REQUIRE(out && graph && (flags & ~known) == 0);
    CUgraphExec exec = weir__cpu_create(&exec_type, sizeof *exec, context);
    if (!exec)
        return CUDA_ERROR_OUT_OF_MEMORY;
    exec->num_refs = 1;
    exec->graph = weir__cpu_graph_clone(graph);
    if (!exec->graph || list_event_nodes(exec->graph, &exec->event_nodes) != CUDA_SUCCESS) {
        weir__cpu_destroy(exec);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *out = exec;
    return CUDA_SUCCESS;
}

static CUresult prepare_launch(launch *work, CUgraphExec exec) {
    const cpu_nodes *event_nodes = &exec->event_nodes;
    work->exec = exec;
    exec->num_refs++;
    work->end = weir__cpu_mark_create();
    if (!work->end)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < event_nodes->count; i++)
        CPU_TRY(weir__cpu_event_node_prepare(event_nodes->items[i], &work->event_marks[i]));

    for (size_t i = 0; i < event_nodes->count; i++)
        weir__cpu_event_node_publish(event_nodes->items[i], &work->event_marks[i]);
    work->previous = exec->last_launch;
    exec->last_launch = weir__cpu_mark_retain(work->end);
    return CUDA_SUCCESS;
}

CUresult weir__cpu_GraphLaunch(CUgraphExec exec, CUstream stream) {
    CPU_ENTER();
    CPU_TRY(weir__cpu_open_stream_anywhere(&stream));
    CPU_REQUIRE(weir__cpu_find(&exec_type, exec));
    if (stream->capture)
        return weir__cpu_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    const size_t size = sizeof(launch) + exec->event_nodes.count * sizeof(cpu_mark *);
    cpu_node *node = weir__cpu_node_create(&launch_kind, NULL, size);
    if (!node)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = prepare_launch(weir__cpu_data(node), exec);
    if (result == CUDA_SUCCESS)
        return weir__cpu_submit(stream, node);
    weir__cpu_node_destroy(node);
    return result;
}

CUresult weir__cpu_GraphExecDestroy(CUgraphExec exec) {
    CPU_ENTER();
    return weir__cpu_destroy_handle(&exec_type, exec);
}
