#include "graph/launch.h"

#include "graph/patch.h"
#include "queue/commands.h"
#include "queue/deadlock.h"
#include "queue/peer_check.h"
#include "stream/event.h"

/* Device segments, as operations. */

typedef struct part_op {
    weir__op op;
    weir__part *part;
    const weir__plan *plan;
} part_op;

static bool is_instantiated(const weir__part *part) {
    return part->exec && part->exec->native;
}

static uint32_t count_entries(const weir__part *part) {
    return part->is_plain && !is_instantiated(part) ? part->num_entries : part->num_launch_entries;
}

WEIR__HOT static weir_status launch_native(weir__part *part, const weir__plan *plan,
                                           const weir__emit_target *target) {
    if (part->plan_serial != plan->serial)
        WEIR__TRY(weir__part_patch(part, plan));
    weir_status status;
    WEIR__LAUNCH(status, target->context, GraphLaunch, part->exec->native, target->stream);
    return status;
}

static weir_status emit_one_by_one(weir__part *part, const weir__plan *plan,
                                   weir__emit_target *target) {
    if (part->exec && !part->exec->has_failed &&
        !atomic_exchange(&target->context->maintenance.wants_pause, true))
        weir__maintenance_request(target->context);
    target->symbols = &part->symbols;
    for (uint32_t i = 0; i < part->segment->num_items; i++) {
        const weir__item *item = weir__part_item(part, plan, i);
        if (item->is_enabled)
            WEIR__TRY(item->work->op.cls->emit(&item->work->op, target));
    }
    return WEIR_OK;
}

static weir_status emit_part(const weir__op *op, weir__emit_target *target) {
    const part_op *self = (const part_op *)op;
    weir__part *part = self->part;
    if (!is_instantiated(part) && part->is_plain)
        return emit_one_by_one(part, self->plan, target);
    if (!is_instantiated(part))
        WEIR__TRY(weir__driver_exec_finish(part->exec));
    target->sets_signal = op->signal != NULL;
    return launch_native(part, self->plan, target);
}

/* One that has failed to be instantiated is tried again, so that the launch gets the error. */
static bool is_part_ready(const weir__op *op) {
    const weir__part *part = ((const part_op *)op)->part;
    return part->is_plain || !part->exec || part->exec->native || part->exec->has_failed;
}

/* A launch as commands. */

/* An internal handle, which all of a launch's commands retain. */
typedef struct launch {
    weir__handle handle;
    weir__instance *instance;
    weir__plan *plan;
    weir__mailbox **mailboxes; /* Referenced: of the loops that its steps need. */
    size_t num_mailboxes;
    size_t capacity;
    part_op ops[];
} launch;

static void finalize_launch(void *handle) {
    launch *self = handle;
    weir_release(self->instance);
    weir_release(self->plan);
    /* Last, so that the loops keep running until the plan's destructors have run. */
    for (size_t i = 0; i < self->num_mailboxes; i++)
        weir__mailbox_unref(self->mailboxes[i]);
    weir__free(self->mailboxes);
}

static weir_status keep_running(launch *self, weir__mailbox *mailbox) {
    if (!mailbox || (self->num_mailboxes && self->mailboxes[self->num_mailboxes - 1] == mailbox))
        return WEIR_OK;
    WEIR__TRY(weir__reserve(&self->mailboxes, &self->capacity, self->num_mailboxes + 1,
                            sizeof(weir__mailbox *)));
    weir__mailbox_ref(mailbox);
    self->mailboxes[self->num_mailboxes++] = mailbox;
    return WEIR_OK;
}

typedef struct new_record {
    weir_event *event;
    weir__record *record;
} new_record;

typedef struct expansion {
    weir__sequence sequence;
    launch *launch;
    weir__scope *scope; /* Only record nodes and instantiating need it complete. */
    uint32_t num_ops;
    uint32_t priority;
    bool has_owner;
    weir__ref_set branches;
    new_record *records; /* Of its event nodes, in order. */
    size_t num_records;
    size_t capacity;
    weir__map latest; /* For each event, its latest of those. */
} expansion;

/* Borrowed from the sequence. */
static weir_status add_record(expansion *e, weir__queue *queue, weir__record **out) {
    *out = weir__record_new(queue);
    weir__sequence_add(&e->sequence, (weir__command *)*out, NULL);
    return e->sequence.status;
}

static weir_status add_wait(expansion *e, weir__queue *queue, weir__record *record,
                            bool is_order_only) {
    weir__command *wait =
        weir__sequence_add(&e->sequence, weir__wait_command(queue, record, is_order_only), NULL);
    if (wait)
        wait->is_internal = true;
    return e->sequence.status;
}

static weir_status add_record_node(expansion *e, weir__queue *queue, weir_event *event) {
    weir__record *record;
    WEIR__TRY(weir__reserve(&e->records, &e->capacity, e->num_records + 1, sizeof *e->records));
    WEIR__TRY(weir__map_set(&e->latest, event, (uint32_t)e->num_records));
    WEIR__TRY(weir__complete_scope(e->scope));
    WEIR__TRY(weir__event_begin_record(event, queue, &record));
    e->records[e->num_records++] = (new_record){event, record};
    e->sequence.is_forced |= record->shared != NULL;
    weir__sequence_add(&e->sequence, weir_retain(record), NULL);
    return WEIR_OK;
}

/* It waits for the event's latest record, which may be an earlier node of this launch. */
static weir_status add_wait_node(expansion *e, weir__queue *queue, weir_event *event) {
    const uint32_t index = weir__map_get(&e->latest, event);
    WEIR_AUTO weir__record *record =
        index < e->num_records ? weir_retain(e->records[index].record) : NULL;
    WEIR_AUTO weir__record *snapshot = NULL;
    if (!record && event->is_exposed)
        WEIR__TRY(weir__event_snapshot(queue->handle.context, event, true, &snapshot));
    if (snapshot)
        weir__sequence_add(&e->sequence, weir__wait_command(queue, snapshot, true), e->launch);
    if (!record)
        record = weir__event_get_record(event);
    if (record)
        weir__sequence_add(&e->sequence, weir__wait_command(queue, record, false), e->launch);
    return e->sequence.status;
}

static void check_peers(expansion *e, weir__queue *queue) {
    const weir__ref_set *peers = &e->launch->instance->peers;
    weir__sequence_check_peers(&e->sequence, queue, peers->handles, peers->count, e->launch);
}

static weir_status add_schedule(expansion *e, const weir__schedule *schedule,
                                const weir__plan *plan, weir__queue *queue);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as graphs are nested. */
static weir_status add_part(expansion *e, weir__part *part, const weir__plan *plan,
                            weir__queue *queue) {
    static const weir__op_class part_class = {WEIR_NODE_CHILD, emit_part,
                                              .is_ready = is_part_ready};
    const weir__item *host = part->segment->is_host ? weir__part_item(part, plan, 0) : NULL;
    const weir__op *op = host ? &host->work->op : NULL;
    if (part->segment->is_order_only || (host && !host->is_enabled))
        return WEIR_OK;
    if (op && part->child)
        return add_schedule(e, part->child, op->uses[0], queue);
    if (op && op->cls->kind == WEIR_NODE_EVENT_RECORD)
        return add_record_node(e, queue, op->uses[0]);
    if (op && op->cls->kind == WEIR_NODE_EVENT_WAIT)
        return add_wait_node(e, queue, op->uses[0]);
    if (!op && (part->exec || part->num_entries)) {
        part_op *device = &e->launch->ops[e->num_ops++];
        const char *label = part->segment->num_items == 1
                                ? weir__part_item(part, plan, 0)->work->op.label
                                : e->launch->handle.label;
        *device = (part_op){{&part_class, label, .num_entries = count_entries(part),
                             .has_bound_owner = e->has_owner,
                             .signal = part->signal.words ? &part->signal : NULL},
                            part,
                            plan};
        op = &device->op;
    }
    const weir__command *command =
        op ? weir__sequence_add_op(&e->sequence, queue, op, &part->symbols, e->launch) : NULL;
    if (command)
        check_peers(e, queue);
    return command ? keep_running(e->launch, command->mailbox) : e->sequence.status;
}

static weir_status add_branch(expansion *e, const weir__segment *first, weir__queue **out) {
    const weir__queue *stream = e->sequence.queue;
    const weir__green *green = first->green ? first->green : stream->set->green;
    WEIR__TRY(weir__queue_create(weir__channel_set_of(stream->handle.context, green, e->priority),
                                 NULL, out));
    return weir__ref_set_adopt(&e->branches, *out);
}

/* `ends` has room for a record of each segment, and `queues` for each branch. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as graphs are nested. */
static weir_status add_branches(expansion *e, const weir__schedule *schedule,
                                const weir__plan *plan, weir__queue **queues, weir__record **ends) {
    const weir__cut *cut = &schedule->cut;
    weir__record *start = NULL;
    for (uint32_t i = 0; i < cut->num_segments && !start; i++)
        if (cut->segments[i].is_root && cut->segments[i].branch)
            WEIR__TRY(add_record(e, queues[0], &start));
    for (uint32_t i = 0; i < cut->num_segments; i++) {
        const weir__segment *segment = &cut->segments[i];
        weir__queue **queue = &queues[segment->branch];
        if (!*queue)
            WEIR__TRY(add_branch(e, segment, queue));
        if (segment->is_root && segment->branch)
            WEIR__TRY(add_wait(e, *queue, start, false));
        for (uint32_t j = 0; j < segment->num_waits; j++)
            WEIR__TRY(add_wait(e, *queue, ends[cut->waits[segment->first_wait + j]],
                               segment->is_order_only));
        WEIR__TRY(add_part(e, &schedule->parts[i], plan, *queue));
        if (segment->is_awaited)
            WEIR__TRY(add_record(e, *queue, &ends[i]));
    }
    for (uint32_t i = 1; i < cut->num_branches; i++) {
        weir__record *end;
        WEIR__TRY(add_record(e, queues[i], &end));
        WEIR__TRY(add_wait(e, queues[0], end, false));
        WEIR__OUTER(e->sequence.commands.last, weir__command, link)->is_join = true;
    }
    return WEIR_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as graphs are nested. */
static weir_status add_schedule(expansion *e, const weir__schedule *schedule,
                                const weir__plan *plan, weir__queue *queue) {
    const weir__cut *cut = &schedule->cut;
    if (cut->num_branches == 1) {
        for (uint32_t i = 0; i < cut->num_segments; i++)
            WEIR__TRY(add_part(e, &schedule->parts[i], plan, queue));
        return WEIR_OK;
    }
    weir__queue **queues = weir__alloc_array(cut->num_branches, sizeof(weir__queue *));
    weir__record **ends = weir__alloc_array(cut->num_segments, sizeof(weir__record *));
    weir_status status = WEIR_ERR_OUT_OF_MEMORY;
    if (queues && ends) {
        queues[0] = queue;
        status = add_branches(e, schedule, plan, queues, ends);
    }
    weir__free(queues);
    weir__free(ends);
    return status;
}

/* `*end` is retained. Whatever the launch before it on another stream did, this one runs. */
static weir_status expand(expansion *e, const weir_graph_exec *exec, weir__record **end) {
    weir__queue *queue = e->sequence.queue;
    const weir__instance *instance = exec->instance;
    if (exec->last && exec->last->command.queue != queue)
        weir__sequence_add(&e->sequence, weir__wait_command(queue, exec->last, true), NULL);
    check_peers(e, queue);
    for (size_t i = 0; i < instance->resets.count; i++) {
        const weir__work *reset = instance->resets.handles[i];
        weir__sequence_add_op(&e->sequence, queue, &reset->op, NULL, e->launch);
    }
    WEIR__TRY(add_schedule(e, instance->schedule, e->launch->plan, queue));
    weir__sequence_add(&e->sequence, weir__keep_command(queue), e->launch);
    weir__sequence_count(&e->sequence);
    weir__record *record;
    WEIR__TRY(add_record(e, queue, &record));
    record->is_order_only = true;
    *end = weir_retain(record);
    return WEIR_OK;
}

/* A launch that is all device work then costs no more to see end than one that is not held. */
static void mark_unhurried(const expansion *e) {
    if (e->has_owner || e->sequence.is_forced || e->sequence.queue->is_exposed)
        return;
    /* After that work come only its keep and its last record. */
    size_t num_others = 0;
    WEIR__EACH (command, &e->sequence.commands, weir__command, link)
        num_others += !command->cls->is_device_op;
    WEIR__EACH (command, &e->sequence.commands, weir__command, link)
        command->is_unhurried = num_others == 2;
}

/* A launch that is forced cannot wait for a quiet moment, and must not wait behind its own gates.
 */
static weir_status instantiate_now(const expansion *e) {
    for (const part_op *device = e->launch->ops; device < e->launch->ops + e->num_ops; device++) {
        if (is_part_ready(&device->op))
            continue;
        WEIR__TRY(weir__check_can_wait(e->launch->handle.context));
        WEIR__TRY(weir__complete_scope(e->scope));
        WEIR__TRY(weir__driver_exec_finish(device->part->exec));
    }
    return WEIR_OK;
}

/* The operation. It uses the instance and the plan, and is never saved. */

typedef struct launch_params {
    weir_graph_exec *exec;
    weir__queue *queue;
} launch_params;

static weir_status check_partition(const weir__plan *plan, const weir__green *green) {
    if (!green || !plan->totals.num_unplaced || plan->green)
        return WEIR_OK;
    return weir__fail(WEIR_ERR_INVALID_STATE,
                      "the stream is in a partition, but the executable has nodes that would run "
                      "on every SM; instantiate it with the partition");
}

static bool is_one_driver_graph(const weir_graph_exec *exec) {
    return !exec->instance->schedule->cut.is_cut &&
           is_instantiated(exec->instance->schedule->parts) && !exec->instance->peers.count;
}

static weir_status hold(const weir__op *op, weir__locked_stream *locked) {
    static const weir__class launch_class = {WEIR__INTERNAL, finalize_launch};
    weir_graph_exec *exec = ((const launch_params *)op->params)->exec;
    WEIR__TRY(check_partition(op->uses[1], locked->queue->set->green));
    WEIR_AUTO launch *self = weir__handle_new(
        exec->handle.context, &launch_class,
        sizeof *self + exec->instance->num_parts * sizeof(part_op), exec->handle.label);
    if (!self)
        return WEIR_ERR_OUT_OF_MEMORY;
    self->instance = weir_retain(op->uses[0]);
    self->plan = weir_retain(op->uses[1]);

    const bool is_native = is_one_driver_graph(exec);
    expansion e = {{locked->queue, .is_forced = locked->is_forced},
                   self,
                   &locked->scope,
                   .priority = locked->stream->priority,
                   .has_owner = op->has_bound_owner};
    WEIR_AUTO weir__record *end = NULL;
    weir_status status = expand(&e, exec, &end);
    if (status == WEIR_OK && (e.sequence.is_forced || locked->queue->is_exposed))
        status = instantiate_now(&e);
    mark_unhurried(&e);
    e.sequence.status = e.sequence.status == WEIR_OK ? status : e.sequence.status;
    status = weir__sequence_enqueue(&e.sequence);
    for (size_t i = 0; i < e.num_records; i++) {
        weir__event_end_record(e.records[i].event, e.records[i].record, status == WEIR_OK, true);
        weir_release(e.records[i].record);
    }
    weir__free(e.records);
    weir__map_clear(&e.latest);
    for (size_t i = 0; i < e.branches.count; i++)
        weir__queue_close(e.branches.handles[i]);
    weir__ref_set_clear(&e.branches);
    WEIR__TRY(status);
    weir_release(exec->last);
    exec->last = weir_retain(end);
    exec->is_last_native = is_native;
    return WEIR_OK;
}

/* The driver runs the launches of one of its executables in the order of its calls. */
WEIR__HOT static weir_status emit_direct(const weir__op *op, weir__emit_target *target) {
    const launch_params *params = op->params;
    weir_graph_exec *exec = params->exec;
    WEIR__TRY(check_partition(op->uses[1], target->green));
    WEIR__TRY(launch_native(exec->instance->schedule->parts, op->uses[1], target));
    if (exec->last)
        weir_clear(&exec->last);
    exec->direct_queue = params->queue;
    exec->direct_end = params->queue->last;
    return WEIR_OK;
}

/* Whether a driver launch on `queue` now would come after the executable's earlier launches. */
WEIR__NOINLINE static bool follows_last(const weir_graph_exec *exec, const weir__queue *queue) {
    weir__schedule_lock();
    const bool follows =
        weir__is_behind(queue, exec->last) ||
        (exec->is_last_native && weir__is_resolved(exec->last) && !exec->last->is_after_failure);
    weir__schedule_unlock();
    return follows;
}

/* The driver will not order the next launch after it any more. */
static weir_status note_last_launch(weir_graph_exec *exec) {
    exec->is_last_native = false;
    if (!exec->last && exec->direct_queue)
        exec->last =
            weir__record_of_point(exec->handle.context, exec->direct_queue, exec->direct_end);
    return exec->last || !exec->direct_queue ? WEIR_OK : WEIR_ERR_OUT_OF_MEMORY;
}

weir_status weir__replace_instance(weir_graph_exec *exec, const weir__plan *plan,
                                   weir__instance *similar, const weir__ref_set *apart,
                                   weir__instance **old) {
    weir__instance *instance;
    WEIR__TRY(note_last_launch(exec));
    WEIR__TRY(weir__instance_create(plan, similar, apart, &instance));
    *old = exec->instance;
    exec->instance = instance;
    return WEIR_OK;
}

bool weir__is_all_submitted(const weir_graph_exec *exec) {
    weir__schedule_lock();
    const bool is_submitted = !exec->last || weir__is_resolved(exec->last);
    weir__schedule_unlock();
    return is_submitted;
}

WEIR__HOT weir_status weir__launch_plan(weir_stream *stream, weir_graph_exec *exec,
                                        weir__plan *plan, const weir__op *recorded,
                                        bool has_owner) {
    static const weir__op_class plain = {WEIR_NODE_CHILD, emit_direct, .finds_context = true,
                                         .hold = hold};
    static const weir__op_class patching = {WEIR_NODE_CHILD, emit_direct, .hold = hold};
    const weir__part *part = exec->instance->schedule->parts;
    const bool is_direct =
        is_one_driver_graph(exec) && (!exec->last || follows_last(exec, stream->queue));
    void *uses[] = {exec->instance, plan};
    return weir__enqueue_now(
        stream, &(weir__op){is_direct && part->plan_serial == plan->serial ? &plain : &patching,
                            .uses = uses, .num_uses = WEIR__COUNT(uses),
                            .params = &(launch_params){exec, stream->queue},
                            .num_entries = is_direct ? part->num_launch_entries : 0,
                            .has_host_work = !is_direct, .has_bound_owner = has_owner,
                            .recorded = recorded});
}
