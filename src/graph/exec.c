/* Instantiating and launching. */
#include "graph/exec.h"

#include "base/options.h"
#include "graph/bindings/bindings.h"
#include "graph/child.h"
#include "graph/launch.h"
#include "stream/stream.h"

static void finalize_exec(void *handle) {
    weir_graph_exec *exec = handle;
    weir_release(exec->instance);
    weir_release(exec->plan);
    weir_release(exec->last);
    weir_release(exec->exported);
}

static const weir__class exec_class = {WEIR__GRAPH_EXEC, finalize_exec};

weir_status weir_graph_instantiate(weir_graph *graph, const weir_graph_exec_options *given,
                                   weir_graph_exec **out) {
    WEIR__BEGIN_OUT(graph, WEIR__GRAPH, out);
    weir_context *context = graph->handle.context;
    weir_graph_exec_options options;
    WEIR__TRY(WEIR__READ_OPTIONS(&options, given));
    weir__green *green;
    WEIR__TRY(weir__read_partition(context, options.partition, &green));
    weir__scope scope;
    WEIR__TRY(weir__enter(context, &scope));
    weir_graph_exec *exec = weir__handle_new(context, &exec_class, sizeof *exec,
                                             options.label ? options.label : graph->handle.label);
    weir_status status = exec ? weir__plan_make(graph, &exec->plan) : WEIR_ERR_OUT_OF_MEMORY;
    if (status == WEIR_OK) {
        weir__mutex_init(&exec->lock);
        exec->plan->green = green;
        exec->plan->base_serial = exec->plan->serial;
        status = weir__instance_create(exec->plan, NULL, NULL, &exec->instance);
    }
    weir__leave(&scope);
    return weir__return_handle(status, exec, out);
}

/*
 * Unlocks the executable. On a builder or an editor it unlocks before it enqueues, because an
 * editor locks the executable that it edits, which may be this one.
 */
WEIR__HOT static weir_status launch_and_unlock(weir_stream *stream, weir_graph_exec *exec,
                                               weir__plan *plan, bool has_owner) {
    const weir__op child = weir__plan_as_op(&plan, exec->handle.label);
    if (stream->queue) {
        weir_status status = weir__launch_plan(stream, exec, plan, &child, has_owner);
        pthread_mutex_unlock(&exec->lock);
        return status;
    }
    WEIR_AUTO weir__plan *held = weir_retain(plan);
    pthread_mutex_unlock(&exec->lock);
    return weir__enqueue(stream, &child);
}

/*
 * Refuses a worker step before taking the lock. The lock is held across driver calls, which may be
 * waiting for that very step.
 */
static weir_status lock_for_launch(weir_stream *stream, weir_graph_exec *exec) {
    WEIR__TRY(weir__check_handle(stream->handle.context, exec, WEIR__GRAPH_EXEC, "exec"));
    WEIR__TRY(weir__check_caller());
    weir__wait_for_room(stream);
    pthread_mutex_lock(&exec->lock);
    return WEIR_OK;
}

WEIR__HOT weir_status weir_graph_launch(weir_stream *stream, weir_graph_exec *exec) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    WEIR__TRY(lock_for_launch(stream, exec));
    weir_status status =
        exec->plan->totals.num_unbound ? weir__plan_check_bound(exec->plan) : WEIR_OK;
    if (status == WEIR_OK)
        return launch_and_unlock(stream, exec, exec->plan, false);
    pthread_mutex_unlock(&exec->lock);
    return status;
}

weir_status weir_graph_launch_with(weir_stream *stream, weir_graph_exec *exec,
                                   const weir_binding *bindings, size_t num_bindings) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    if (num_bindings && !bindings)
        return weir__invalid("bindings is NULL, with a count of %zu", num_bindings);
    WEIR__TRY(lock_for_launch(stream, exec));
    weir__bound_launch launch;
    weir_status status = weir__apply_bindings(exec, bindings, num_bindings, &launch);
    if (status == WEIR_OK)
        status = launch_and_unlock(stream, exec, launch.plan, launch.has_owner);
    else
        pthread_mutex_unlock(&exec->lock);
    return weir__end_bound_launch(&launch, status);
}
