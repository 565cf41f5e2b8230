#include "stream/host_nodes.h"

#include "queue/commands.h"
#include "queue/staging.h"
#include "queue/waiter.h"
#include "stream/frontier.h"

struct weir__host_runner {
    weir__handle handle;
    weir__queue *queue;
    pthread_mutex_t lock; /* Guards the counts of launches, and is held while a node runs. */
    uint64_t num_launches;
};

typedef struct host_node {
    weir__host_runner *runner;
    uint64_t last_launch;
    bool is_call;
    bool is_upload;
    weir__call call;
    void *call_owner;
    weir__host_copy copy;
} host_node;

static void finalize_runner(void *handle) {
    const weir__host_runner *runner = handle;
    if (runner->queue)
        weir__queue_close(runner->queue);
    weir_release(runner->queue);
}

weir_status weir__host_nodes_prepare(weir__emit_target *target, size_t staging_bytes,
                                     weir__host_runner **runner) {
    static const weir__class runner_class = {WEIR__INTERNAL, finalize_runner};
    weir_context *context = target->context;
    if (!*runner) {
        weir__host_runner *made = weir__handle_new(context, &runner_class, sizeof *made, NULL);
        if (!made)
            return WEIR_ERR_OUT_OF_MEMORY;
        weir__mutex_init(&made->lock);
        WEIR__TRY(weir__return_handle(
            weir__queue_create(weir__channel_set_of(context, NULL, 0), NULL, &made->queue), made,
            runner));
    }
    WEIR__TRY(weir__ref_set_add(target->refs, *runner));
    target->host->runner = *runner;
    if (!staging_bytes)
        return WEIR_OK;
    weir__ring *ring;
    const size_t least = WEIR__MIN(staging_bytes / 16, context->staging_limit_bytes / 2);
    WEIR__TRY(weir__ring_create(context, staging_bytes, least, &ring));
    WEIR__TRY(weir__ref_set_adopt(target->refs, ring));
    target->host->ring = ring->block->host;
    target->host->ring_bytes = ring->size;
    return WEIR_OK;
}

/*
 * Waits for the runner's queue, after adding `step` if that is set, and says whether the launch has
 * failed. Only a step takes memory, so a copy can always tell whether it is to be skipped.
 */
static bool has_failed(weir__host_runner *runner, const host_node *step, bool is_new_launch) {
    weir__sleeper sleeper = {
        .waiter = {.ends_request = is_new_launch, .awaits_tokens = !is_new_launch}};
    weir__sequence sequence = {runner->queue};
    weir__command *command = step ? weir__step_command(runner->queue, &step->call) : NULL;
    if (command)
        weir__sequence_add(&sequence, command, step->call_owner);
    else if (step)
        sleeper.waiter.command.failure = weir__failure_of(WEIR_ERR_OUT_OF_MEMORY);
    weir__sleeper_add(&sequence, &sleeper);
    /* It has no device work to seal, and so nothing to fail. */
    (void)weir__sequence_enqueue(&sequence);
    weir__failure *failure = weir__sleeper_wait(&sleeper);
    const bool is_failed = failure != NULL;
    weir__failure_log(failure, "a graph launched outside weir");
    weir__failure_clear(&failure);
    return is_failed;
}

static void CUDA_CB run_node(void *data) {
    host_node *node = data;
    weir__host_runner *runner = node->runner;
    weir_context *context = runner->handle.context;
    if (context->fault || context->executor.is_parked)
        return;
    pthread_mutex_lock(&runner->lock);
    weir__name_call("a graph launched outside weir", NULL);
    /* Every node runs in every launch, so one that comes again is the first of a new launch. */
    if (node->last_launch == runner->num_launches) {
        (void)has_failed(runner, NULL, true);
        runner->num_launches++;
    }
    node->last_launch = runner->num_launches;
    const bool is_skipped = has_failed(runner, node->is_call ? node : NULL, false);
    /* The device uploads the ring in any case, which must not hold an earlier launch's bytes. */
    if (!node->is_call && (!is_skipped || node->is_upload))
        weir__copy_now(&context->executor.copier, weir__plan_copy_through(node->copy, NULL, 0));
    weir__name_call(NULL, NULL);
    pthread_mutex_unlock(&runner->lock);
}

static weir_status emit_node(weir__emit_target *target, host_node *node) {
    node->runner = target->host->runner;
    return WEIR__CU(target->context, LaunchHostFunc, target->stream, run_node, node);
}

/* The host's half of a chunk, as a copy from host to host. */
static weir__host_copy half_of(const weir__copy *copy, const weir__chunk *chunk) {
    const bool is_upload = copy->direction == WEIR__UPLOAD;
    weir__rows host = is_upload ? copy->src : copy->dst;
    if (host.gather)
        host.gather_start += chunk->begin;
    else
        host.base +=
            chunk->z * host.slice_pitch_bytes + chunk->y * host.pitch_bytes + chunk->x_bytes;
    const weir__rows slot = weir__packed_rows(copy->ring + chunk->ring_offset, 0, chunk->extent);
    return (weir__host_copy){WEIR__HOST_TO_HOST, chunk->extent, is_upload ? slot : host,
                             is_upload ? host : slot};
}

static weir_status follow_last_copy(weir__emit_target *target) {
    CUgraphNode last = target->host->last_copy;
    weir__frontier frontier;
    WEIR__TRY(weir__get_frontier(target->context, target->stream, &frontier));
    for (size_t i = 0; i < frontier.count; i++)
        last = frontier.nodes[i] == last ? NULL : last;
    return last ? WEIR__CU(target->context, StreamUpdateCaptureDependencies, target->stream, &last,
                           1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES)
                : WEIR_OK;
}

static weir_status emit_staged(const weir__op *op, weir__emit_target *target) {
    weir__host_nodes *host = target->host;
    const weir__copy copy =
        weir__plan_copy_through(op->cls->get_copy(op), host->ring, host->ring_bytes);
    const bool is_upload = copy.direction == WEIR__UPLOAD;
    host_node *nodes =
        weir__ref_set_alloc(target->refs, target->context, copy.chunks.count * sizeof *nodes);
    if (!nodes)
        return WEIR_ERR_OUT_OF_MEMORY;
    WEIR__TRY(follow_last_copy(target));
    for (uint32_t i = 0; i < copy.chunks.count; i++) {
        const weir__chunk chunk = weir__chunks_get(&copy.chunks, i);
        nodes[i] = (host_node){.is_upload = is_upload, .copy = half_of(&copy, &chunk)};
        if (is_upload)
            WEIR__TRY(emit_node(target, &nodes[i]));
        WEIR__TRY(op->cls->move_chunk(op, copy.ring + chunk.ring_offset, &chunk, target));
        if (!is_upload)
            WEIR__TRY(emit_node(target, &nodes[i]));
    }
    weir__frontier frontier;
    WEIR__TRY(weir__get_frontier(target->context, target->stream, &frontier));
    host->last_copy = frontier.nodes[0];
    return WEIR_OK;
}

weir_status weir__emit_host_nodes(const weir__op *op, weir__emit_target *target) {
    if (op->staging_bytes)
        return emit_staged(op, target);
    host_node *node = weir__ref_set_alloc(target->refs, target->context, sizeof *node);
    if (!node)
        return WEIR_ERR_OUT_OF_MEMORY;
    node->is_call = op->cls->kind == WEIR_NODE_HOST_STEP;
    if (node->is_call) {
        node->call = *(const weir__call *)op->params;
        /* A step that times out can outlive the graph. */
        node->call_owner = op->uses[0];
    } else {
        node->copy = op->cls->get_copy(op);
    }
    return emit_node(target, node);
}
