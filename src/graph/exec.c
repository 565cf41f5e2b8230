/* Executables, and their launches. */
#include <weir/cuda.h>

#include "base/options.h"
#include "core/host_site.h"
#include "graph/plan.h"

struct weir_graph_exec {
    weir__handle handle;
    weir__plan *plan;
    weir__hoard hoard;
    weir__list scripts;
    CUgraphExec native;
    /* The driver runs launches in the order of its calls, and each lane must expect that order. */
    pthread_mutex_t lock;
    weir__run **runs; /* Scratch for a launch, one for each script. Guarded by `lock`. */
};

static void finalize_exec(void *handle) {
    weir_graph_exec *exec = handle;
    weir__hoard_clear(&exec->hoard);
    weir_release(exec->plan);
}

static void dispose_exec(void *handle) {
    weir_graph_exec *exec = handle;
    if (exec->native)
        exec->handle.context->cu->GraphExecDestroy(exec->native);
}

static const weir__class exec_class = {WEIR__GRAPH_EXEC, finalize_exec, dispose_exec};

static weir_status snapshot(weir_graph *graph, weir__plan **out) {
    pthread_mutex_lock(&graph->lock);
    weir_status status = weir__plan_make(graph, out);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

static weir_status instantiate(weir_graph_exec *exec, weir_graph *graph) {
    weir_context *context = exec->handle.context;
    CUgraph native;
    WEIR__TRY(snapshot(graph, &exec->plan));
    WEIR__TRY(weir__plan_lower(exec->plan, &exec->hoard, &exec->scripts, &native));
    weir_status status = WEIR__CU(context, GraphInstantiateWithFlags, &exec->native, native, 0);
    context->cu->GraphDestroy(native);
    WEIR__TRY(status);
    size_t num_scripts = 0;
    WEIR__EACH (script, &exec->scripts, weir__script, link)
        num_scripts++;
    exec->runs = weir__hoard_alloc(&exec->hoard, context, num_scripts * sizeof(weir__run *));
    return exec->runs ? WEIR_OK : WEIR_ERR_OUT_OF_MEMORY;
}

weir_status weir_graph_instantiate(weir_graph *graph, const weir_graph_exec_options *given,
                                   weir_graph_exec **out) {
    WEIR__BEGIN_OUT(graph, WEIR__GRAPH, out);
    weir_context *context = graph->handle.context;
    weir_graph_exec_options options;
    WEIR__TRY(WEIR__READ_OPTIONS(&options, given));
    WEIR__TRY(weir__check_reserved(options.reserved));
    weir__scope scope;
    WEIR__TRY(weir__enter(context, &scope));
    weir_graph_exec *exec = weir__handle_new(context, &exec_class, sizeof *exec,
                                             options.label ? options.label : graph->handle.label);
    weir_status status = WEIR_ERR_OUT_OF_MEMORY;
    if (exec) {
        weir__mutex_init(&exec->lock);
        status = instantiate(exec, graph);
    }
    weir__leave(&scope);
    return weir__hand_over(status, exec, out);
}

WEIR__HOT static weir_status emit_launch(const weir__op *op, weir__site *site) {
    weir_graph_exec *exec = op->uses[0];
    weir_status status = WEIR_OK;
    size_t num_runs = 0;
    pthread_mutex_lock(&exec->lock);
    WEIR__EACH (script, &exec->scripts, weir__script, link) {
        status = weir__batch_add_run(site->host->batch, script->lane, script->steps,
                                     (uint32_t)script->count, &exec->runs[num_runs]);
        if (status != WEIR_OK)
            break;
        num_runs++;
    }
    if (status == WEIR_OK)
        WEIR__LAUNCH(status, site->context, GraphLaunch, exec->native, site->stream);
    size_t i = 0;
    WEIR__EACH (script, &exec->scripts, weir__script, link)
        if (status != WEIR_OK && i < num_runs)
            weir__lane_retract_run(script->lane, exec->runs[i++]);
    pthread_mutex_unlock(&exec->lock);
    return status;
}

WEIR__HOT weir_status weir_graph_launch(weir_stream *stream, weir_graph_exec *exec) {
    static const weir__op_class launch_class = {"graph launch", emit_launch, .finds_context = true};
    WEIR__BEGIN(stream, WEIR__STREAM);
    WEIR__TRY(weir__check_handle(weir__context_of(stream), exec, WEIR__GRAPH_EXEC, "exec"));
    weir__op child = weir__plan_as_op(&exec->plan, exec->handle.label);
    void *uses[] = {exec};
    return weir__enqueue(stream, &(weir__op){&launch_class, .uses = uses, .num_uses = 1,
                                             .num_entries = child.num_entries, .recorded = &child});
}

static weir_status export_graph(weir_graph *graph) {
    WEIR_AUTO weir__plan *plan = NULL;
    CUgraph native;
    WEIR__TRY(weir__plan_make(graph, &plan));
    WEIR__TRY(weir__plan_lower(plan, NULL, NULL, &native));
    WEIR__TRY(weir__work_of_native(graph->handle.context, native, &graph->native));
    graph->native_graph = native;
    return WEIR_OK;
}

weir_status weir_graph_get_native(weir_graph *graph, CUgraph *out) {
    WEIR__BEGIN_OUT(graph, WEIR__GRAPH, out);
    weir__scope scope;
    WEIR__TRY(weir__enter(graph->handle.context, &scope));
    pthread_mutex_lock(&graph->lock);
    weir_status status = graph->native ? WEIR_OK : export_graph(graph);
    *out = graph->native_graph;
    pthread_mutex_unlock(&graph->lock);
    weir__leave(&scope);
    return status;
}
