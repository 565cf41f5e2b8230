/* A queue's state machine: moving the head, submitting at the cursor, and retiring. */
#include "queue/queue.h"

#include "queue/batch.h"
#include "queue/deadlock.h"
#include "queue/gate.h"
#include "queue/staging.h"

/*
 * The most commands that one look at a queue moves, and the time until the watcher looks again.
 * Otherwise a long backlog would keep the schedule lock, and its caller's loop, for milliseconds.
 */
enum { COMMANDS_PER_SLICE = 512 };
#define BETWEEN_SLICES_NS (50 * WEIR__US)

static uint64_t last_serial;

uint64_t weir__last_serial(void) {
    return last_serial;
}

static weir__command *first_of(const weir__list *list) {
    return WEIR__ITEM(list->first, weir__command, link);
}

static weir__executor *executor_of(const weir__queue *queue) {
    return &queue->handle.context->executor;
}

void *weir__command_new(weir__queue *queue, const weir__command_class *cls, size_t size) {
    weir__command *command = weir__handle_new(queue->handle.context, &cls->base, size, NULL);
    if (command) {
        command->cls = cls;
        command->queue = queue;
    }
    return command;
}

void weir__command_finalize(void *handle) {
    weir__command *command = handle;
    weir__failure_clear(&command->failure);
    weir_release(command->awaited);
    weir_release(command->owner);
    /* Last, so that the loop keeps running until the step's destructor has run. */
    if (command->mailbox)
        weir__mailbox_unref(command->mailbox);
}

void weir__queue_push(weir__command *command, uint64_t now) {
    weir__queue *queue = command->queue;
    command->serial = ++last_serial;
    command->since = now;
    weir__list_push(&queue->commands, &command->link);
    if (!queue->cursor)
        queue->cursor = command;
    queue->num_accepted += command->is_counted;
    queue->is_held = true;
    weir__activate(queue);
    weir__wake(queue);
}

/* Failures. */

static bool has_ended(const weir__failure *failure, const void *data) {
    const weir__ends *ends = data;
    for (size_t i = 0; i < WEIR__MOST_ENDS && failure->ends[i]; i++)
        for (size_t j = 0; j < WEIR__COUNT(ends->serials); j++)
            if (ends->serials[j] == failure->ends[i])
                return true;
    return false;
}

/* A skip lasts no longer in the queue that made it than the failure behind it. */
static const weir__failure *cause_in(const weir__queue *queue, const weir__failure *failure) {
    return failure->origin == queue ? failure->cause : failure;
}

static bool is_behind_its_end(const weir__failure *failure, const void *data) {
    const weir__queue *queue = data;
    return has_ended(cause_in(queue, failure), &queue->ends);
}

/* A request still has to report a failure that another has only ended with. */
static bool is_behind_its_report(const weir__failure *failure, const void *data) {
    return cause_in(data, failure)->is_taken && is_behind_its_end(failure, data);
}

/*
 * A later failure stands in if the first turns out to be reported ahead of the request. A stream
 * that is never synced has one endless request, so it keeps only a few.
 */
static void note_result(weir__queue *queue) {
    enum { ENOUGH = 8 };
    if (!queue->result || queue->result->num_members < ENOUGH)
        weir__failure_update(&queue->result, queue->failure, NULL, NULL);
}

void weir__fail_request(weir__command *command, weir__failure *failure) {
    weir__queue *queue = command->queue;
    const weir__failure *before = queue->failure;
    if (!failure)
        return;
    weir__failure_update(&queue->failure, failure, has_ended, &queue->ends);
    if (queue->failure == before)
        return;
    queue->failed_at = command->serial;
    note_result(queue);
}

/* Keeps the newest. An end that drops out only leaves its failure to be reported once more. */
static void add_end(weir__ends *ends, uint64_t serial) {
    for (size_t i = 0; i < WEIR__COUNT(ends->serials) && serial != ends->serials[i]; i++) {
        const uint64_t older = WEIR__MIN(serial, ends->serials[i]);
        ends->serials[i] = WEIR__MAX(serial, ends->serials[i]);
        serial = older;
    }
}

void weir__follow_ends(weir__queue *queue, const weir__ends *ends) {
    if (!ends->serials[0])
        return;
    for (size_t i = 0; i < WEIR__COUNT(ends->serials); i++)
        add_end(&queue->ends, ends->serials[i]);
    weir__failure_update(&queue->failure, NULL, is_behind_its_end, queue);
    weir__failure_update(&queue->result, NULL, is_behind_its_report, queue);
    if (!queue->result)
        note_result(queue);
}

/*
 * A stream that is never synced runs again what is enqueued after another stream has reported its
 * failure. A report from before the failure got here does not count.
 */
static bool is_reported_before(const weir__failure *failure, const weir__command *command) {
    const uint64_t failed_at = command->queue->failed_at;
    const uint64_t report =
        failure->first_report >= failed_at ? failure->first_report : failure->last_report;
    return report >= failed_at && command->serial > report;
}

/* A skip that reaches the very stream that reported its cause is news there. */
static bool has_recovered(const weir__failure *failure, const void *data) {
    const weir__command *command = data;
    return is_reported_before(failure, command) ||
           (failure->cause && !has_ended(failure->cause, &command->queue->ends) &&
            is_reported_before(failure->cause, command));
}

static bool is_same(const weir__failure *failure, const void *data) {
    return failure == data;
}

/*
 * A request that has ended with a failure does not get it again. But work that is skipped after the
 * failure was recorded or reported may be another request's, on a stream that several share. That
 * request must be told, so the skip takes the failure's place as one of its own.
 */
static void note_skip(weir__queue *queue, const weir__command *command) {
    weir__failure *first = queue->failure->members[0];
    const bool is_known = first->first_report && first->first_report < command->serial;
    weir__failure *skip =
        queue->is_failure_recorded || is_known ? weir__failure_new_skip(first, queue) : NULL;
    queue->is_failure_recorded = false;
    if (!skip)
        return;
    weir__failure_update(&skip, queue->failure, is_same, first);
    weir__failure_clear(&queue->failure);
    queue->failure = skip;
}

static void give_up(weir__timer *timer) {
    weir__queue *queue = WEIR__OUTER(timer, weir__queue, deadline);
    weir__command *head = first_of(&queue->commands);
    weir__failure_clear(&head->failure);
    head->failure = weir__failure_new(queue->handle.context, WEIR_ERR_TIMEOUT,
                                      "it timed out behind an earlier step, which failed but "
                                      "whose token has not been completed");
    weir__wake(queue);
}

weir__turn weir__take_turn(weir__command *command) {
    weir__queue *queue = command->queue;
    if (queue->handle.context->fault)
        weir__fail_request(command, weir__failure_of(WEIR_ERR_CONTEXT_LOST));
    weir__fail_request(command, command->failure);
    if (queue->failure && !command->is_cleanup && !command->cls->is_waiter)
        note_skip(queue, command);
    if (queue->failure)
        return WEIR__SKIP;
    if (!queue->parked.first)
        return WEIR__GO;
    if (queue->patience_ns && !queue->deadline.when)
        weir__executor_set_timer(executor_of(queue), &queue->deadline,
                                 WEIR__MAX(command->since, queue->parked_since) +
                                     queue->patience_ns);
    return WEIR__NOT_YET;
}

/* The head. */

bool weir__await_point(weir__queue *queue, weir__point point) {
    if (weir__is_passed(point))
        return true;
    /*
     * A helper polls the queue's channel itself, and wakes the queue when it leaves. It cannot
     * while it is in the driver, but that matters only once the batch is sealed.
     */
    if (!queue->num_helpers || point.channel != queue->channel ||
        (queue->is_submitting && weir__is_sealed(point)))
        weir__executor_watch(executor_of(queue), &point.channel->watch);
    return false;
}

static void move_cursor(weir__queue *queue) {
    queue->cursor = WEIR__ITEM(queue->cursor->link.next, weir__command, link);
    if (queue->wait_list)
        weir__unblock(queue);
}

/* For a command with no device work. Later work must not join the batch that it waits for. */
static void set_point(weir__queue *queue, weir__command *command) {
    command->point = queue->last;
    if (queue->open && !command->cls->submit)
        queue->is_seal_due = true;
}

static void pass(weir__queue *queue, weir__command *command, weir__verdict verdict) {
    if (command == queue->cursor) {
        set_point(queue, command);
        move_cursor(queue);
    }
    weir__list_remove(&queue->commands, &command->link);
    weir__executor_clear_timer(executor_of(queue), &queue->deadline);
    weir__end_gates(command);
    command->is_passed = true;
    if (!command->is_unhurried)
        queue->last_hurried = command->serial;
    command->is_parked = verdict == WEIR__PARK || (queue->parked.first && !command->cls->is_waiter);
    if (command->is_parked && !queue->parked.first)
        queue->parked_since = weir__now();
    if (command->cls->pass)
        command->cls->pass(command);
    weir__list_push(command->is_parked ? &queue->parked : &queue->trailing, &command->link);
}

static bool move_head(weir__queue *queue) {
    weir__command *command = first_of(&queue->commands);
    if (!command)
        return false;
    if (queue->failure)
        weir__failure_update(&queue->failure, NULL, has_recovered, command);
    const weir__verdict verdict = command->cls->advance(command);
    if (verdict == WEIR__STAY || command == queue->submitting)
        return false;
    pass(queue, command, verdict);
    return true;
}

static bool unpark(weir__queue *queue) {
    weir__command *command = first_of(&queue->parked);
    if (!command || (command->cls->unpark && !command->cls->unpark(command)))
        return false;
    command->is_parked = false;
    /* Waiters have overtaken it. They can be behind a gate that only its completion opens. */
    weir__link *prev = queue->trailing.last;
    while (prev && WEIR__OUTER(prev, weir__command, link)->serial > command->serial)
        prev = prev->prev;
    weir__list_insert(&queue->trailing, prev, weir__list_pop(&queue->parked));
    if (!queue->parked.first) {
        weir__executor_clear_timer(executor_of(queue), &queue->deadline);
        queue->patience_ns = 0;
    }
    return true;
}

static bool complete_first(weir__queue *queue) {
    weir__command *command = first_of(&queue->trailing);
    if (!command || !(weir__is_unhurried(queue) ? weir__is_passed(command->point)
                                                : weir__await_point(queue, command->point)))
        return false;
    weir__list_pop(&queue->trailing);
    queue->num_completed += command->is_counted;
    if (weir__is_handle(command))
        weir__list_push(&queue->finished, &command->link);
    if (command->cls->complete)
        command->cls->complete(command);
    return true;
}

static void go_on(weir__timer *timer) {
    weir__wake(WEIR__OUTER(timer, weir__queue, next_slice));
}

static void move_slice(weir__queue *queue) {
    unsigned num_moved = 0, num_completed = 0;
    while (num_moved < COMMANDS_PER_SLICE && (unpark(queue) || move_head(queue)))
        num_moved++;
    while (num_completed < COMMANDS_PER_SLICE && complete_first(queue))
        num_completed++;
    if (num_moved < COMMANDS_PER_SLICE && num_completed < COMMANDS_PER_SLICE)
        weir__executor_clear_timer(executor_of(queue), &queue->next_slice);
    else if (!queue->next_slice.when)
        weir__executor_set_timer(executor_of(queue), &queue->next_slice,
                                 weir__now() + BETWEEN_SLICES_NS);
}

static void offer_room(weir__queue *queue) {
    if (weir__queue_count_pending(queue) > weir__queue_limit(queue) / 2) {
        weir__await_point(queue, queue->last);
        return;
    }
    for (weir__link *link; (link = weir__list_pop(&queue->room_waiters));) {
        weir__room_waiter *waiter = WEIR__OUTER(link, weir__room_waiter, link);
        waiter->fire(waiter);
    }
}

/* The cursor. */

static bool is_forced(const weir__command *command) {
    return command->serial <= command->queue->forced;
}

typedef struct forcing {
    weir__dependencies found;
    bool is_submitted;
} forcing;

static void force_record(weir__dependencies *found, weir__command *record) {
    const bool is_held = !record->is_submitted && !record->is_passed;
    if (is_held)
        weir__force(record->queue, record->serial);
    /* The wait ends with the fence behind the record, which must not come after the gate. */
    if (is_held || !weir__is_sealed(record->point))
        WEIR__OUTER(found, forcing, found)->is_submitted = false;
}

/*
 * Forced work is gated behind what is parked, in its own queue or in one that it waits for, and a
 * cancelled wait can be parked before its record was submitted. Forces such records, and says
 * whether the driver has them all.
 */
static bool force_parked(const weir__command *command) {
    forcing parked = {{.on_parked_wait = force_record}, true};
    const weir__command *record = command->awaited;
    weir__add_dependencies(&parked.found, command->queue, command->serial);
    if (record && (!record->is_passed || record->is_parked))
        weir__add_dependencies(&parked.found, record->queue, record->serial);
    return parked.is_submitted;
}

/* The command at the cursor, if it can be submitted now. */
static weir__command *find_due(weir__queue *queue) {
    weir__command *command = queue->cursor;
    if (!command || queue->wait_list || executor_of(queue)->is_parked ||
        !(is_forced(command) || command->is_begun))
        return NULL;
    if (is_forced(command) && !force_parked(command))
        return NULL;
    if (!command->cls->can_submit)
        return is_forced(command) ? command : NULL;
    return command->cls->can_submit(command, is_forced(command)) ? command : NULL;
}

static bool needs_native_pool(const weir__command *command) {
    return command->may_block && !is_forced(command);
}

static weir__failure *new_refusal(weir_context *context, weir_status status) {
    return status == WEIR_ERR_CONTEXT_LOST
               ? weir__failure_of(status)
               : weir__failure_new(context, status, "%s", weir__last_reason());
}

static void drop_at_cursor(weir__queue *queue, weir__failure *failure) {
    weir__command *command = queue->cursor;
    if (!command->failure)
        command->failure = weir__failure_retain(failure);
    set_point(queue, command);
    command->is_submitted = true;
    move_cursor(queue);
}

/*
 * The forced work behind a device operation fails with it, up to the end of its request. Its
 * records, waits and gates still go to the driver, as other code orders itself against them.
 */
static void fail_operation(weir__queue *queue, weir_status status) {
    weir__failure *failure = new_refusal(queue->handle.context, status);
    drop_at_cursor(queue, failure);
    for (weir__command *next = queue->cursor; next && is_forced(next) && !next->cls->is_waiter;
         next = WEIR__ITEM(next->link.next, weir__command, link))
        if (!next->cls->is_marker && !next->awaited && !next->is_cleanup && !next->failure)
            next->failure = weir__failure_retain(failure);
    weir__failure_clear(&failure);
}

/* Without a gate or a wait the device could run any forced work too early, so all of it fails. */
static void fail_order(weir__queue *queue, weir_status status) {
    weir__failure *failure = NULL;
    do {
        if (queue->cursor->cls->is_waiter)
            weir__failure_clear(&failure);
        else if (!failure)
            failure = new_refusal(queue->handle.context, status);
        drop_at_cursor(queue, failure);
    } while (queue->cursor && is_forced(queue->cursor));
    weir__failure_clear(&failure);
}

static void submit_one(weir__queue *queue, weir__command *command) {
    weir_status status = WEIR_OK;
    queue->submitting = command;
    if (command->cls->submit) {
        status = command->cls->submit(command, is_forced(command));
    } else {
        set_point(queue, command);
        command->is_submitted = true;
    }
    queue->submitting = NULL;
    if (status == WEIR_OK && command->is_submitted)
        move_cursor(queue);
    else if (status != WEIR_OK && !queue->wait_list)
        (command->cls->is_device_op ? fail_operation : fail_order)(queue, status);
    weir__wake(queue);
    weir__schedule_settle();
}

/*
 * Submits all that is due, and seals it, so that whatever comes next on the host has a fence to
 * wait for. If sealing fails, the maintenance thread tries again. Says whether anything was due.
 */
static bool submit_due(weir__queue *queue, bool may_block) {
    weir__command *command = queue->is_submitting ? NULL : find_due(queue);
    if (!command || (needs_native_pool(command) && !may_block))
        return false;
    queue->is_submitting = true;
    executor_of(queue)->num_submitting++;
    /* The driver may block behind a gate, whose opener must then not count on this thread to poll.
     */
    if (is_forced(command))
        weir__wake(queue);
    do {
        submit_one(queue, command);
        command = find_due(queue);
        if (queue->open && (!command || queue->is_seal_due || needs_native_pool(command) ||
                            weir__is_full(queue->open))) {
            (void)weir__seal_locked(queue);
            command = find_due(queue);
        }
    } while (command && (may_block || !needs_native_pool(command)));
    executor_of(queue)->num_submitting--;
    queue->is_submitting = false;
    weir__wake(queue);
    weir__schedule_settle();
    return true;
}

static void run_job(weir__job *job) {
    weir__queue *queue = WEIR__OUTER(job, weir__queue, job);
    weir__schedule_lock();
    submit_due(queue, queue->pool == &executor_of(queue)->native_pool);
    queue->pool = NULL;
    weir__wake(queue);
    weir__schedule_unlock();
}

static void find_submitter(weir__queue *queue, const weir__command *due) {
    weir__executor *executor = executor_of(queue);
    if (queue->num_helpers && !needs_native_pool(due)) {
        queue->wants_help = true;
    } else if (!queue->pool) {
        queue->pool = needs_native_pool(due) ? &executor->native_pool : &executor->submit_pool;
        weir__pool_submit(queue->pool, &queue->job, 1);
    }
}

static void spin(weir__queue *queue, const weir__helper *helper, uint64_t until) {
    const weir__executor *executor = executor_of(queue);
    weir__channel *channel = queue->channel;
    queue->wants_help = false;
    weir__schedule_unlock();
    for (unsigned turn = 0;
         !helper->is_done && !queue->wants_help && channel == queue->channel &&
         !(channel && weir__has_changed(executor, &channel->watch)) && weir__now() < until;
         turn++)
        weir__relax(turn);
    weir__schedule_lock();
    if (channel)
        weir__channel_poll(channel);
}

void weir__queue_help(weir__queue *queue, weir__helper *helper, uint64_t spin_ns) {
    weir__executor *executor = executor_of(queue);
    queue->num_helpers++;
    if (helper->is_worker)
        queue->worker = helper;
    for (uint64_t until = 0;;) {
        weir__schedule_settle();
        if (helper->is_done || executor->is_parked)
            break;
        if (submit_due(queue, false) ||
            (spin_ns && queue->copy && weir__copy_help(&executor->copier, queue->copy))) {
            until = 0;
            continue;
        }
        /* A worker stays only for a next step, and not while another queue's step needs a thread.
         */
        if (!spin_ns ||
            (helper->is_worker && (!queue->commands.first || executor->step_pool.tickets)))
            break;
        const uint64_t now = weir__now();
        until = until ? until : now + spin_ns;
        if (now >= until)
            break;
        spin(queue, helper, until);
    }
    if (queue->worker == helper)
        queue->worker = NULL;
    queue->num_helpers--;
    weir__wake(queue);
}

/* Putting it together. */

static bool is_idle(const weir__queue *queue) {
    return !queue->commands.first && !queue->parked.first && !queue->trailing.first &&
           !queue->num_batches && !queue->is_submitting && !queue->pool && !queue->num_helpers &&
           !queue->num_pins && !queue->next_slice.when;
}

static void request_retire(weir__queue *queue) {
    weir_context *context = queue->handle.context;
    if (queue->is_retiring || !queue->is_active)
        return;
    queue->is_retiring = true;
    weir__list_push(&context->retiring_queues, &queue->retiring_link);
    weir__maintenance_request(context);
}

static void advance(weir__task *task) {
    weir__queue *queue = WEIR__OUTER(task, weir__queue, advance);
    if (executor_of(queue)->is_parked)
        return;
    move_slice(queue);
    if (queue->room_waiters.first)
        offer_room(queue);
    if (queue->flushed)
        pthread_cond_signal(queue->flushed);
    /* Held work may be waiting for staging, here or in a queue that this one waits for. */
    if (queue->gated_ring && !(queue->commands.first && is_forced(first_of(&queue->commands))))
        weir__ring_return(&queue->gated_ring);

    const weir__command *due = queue->is_submitting ? NULL : find_due(queue);
    if (due)
        find_submitter(queue, due);
    else if (!queue->is_submitting && queue->channel)
        weir__channel_return_if_idle(queue->channel);
    if (queue->is_held && !queue->commands.first && !queue->parked.first && !queue->failure &&
        !queue->is_submitting)
        queue->is_held = false;
    if (queue->finished.first || queue->passed_batches.first || is_idle(queue))
        request_retire(queue);
}

weir_status weir__queue_create(weir__channel_set *set, const char *label, weir__queue **out) {
    static const weir__class queue_class = {WEIR__INTERNAL};
    weir__queue *queue = *out = weir__handle_new(set->context, &queue_class, sizeof *queue, label);
    if (!queue)
        return WEIR_ERR_OUT_OF_MEMORY;
    weir__mutex_init(&queue->lock);
    weir__mutex_init(&queue->retire_lock);
    queue->set = set;
    queue->advance.run = advance;
    queue->job.run = run_job;
    queue->deadline.on_time = give_up;
    queue->next_slice.on_time = go_on;
    return WEIR_OK;
}

/* What an idle queue that is closed still holds, to be released outside the lock. */
typedef struct remains {
    void *handles[3];
    weir__failure *failures[2];
} remains;

static remains take_remains(weir__queue *queue) {
    const remains taken = {{queue->ring, queue->wrap_owner, queue->host_nodes},
                           {queue->failure, queue->result}};
    queue->ring = NULL;
    queue->wrap_owner = NULL;
    queue->host_nodes = NULL;
    queue->failure = queue->result = NULL;
    if (queue->channel)
        weir__channel_abandon(queue->channel);
    return taken;
}

static void release_remains(remains *taken) {
    for (size_t i = 0; i < WEIR__COUNT(taken->handles); i++)
        weir_release(taken->handles[i]);
    for (size_t i = 0; i < WEIR__COUNT(taken->failures); i++)
        weir__failure_clear(&taken->failures[i]);
}

void weir__queue_close(weir__queue *queue) {
    remains taken = {0};
    weir__schedule_lock();
    queue->is_closed = true;
    if (!queue->is_active)
        taken = take_remains(queue);
    weir__schedule_unlock();
    release_remains(&taken);
}

bool weir__queue_pin(weir__queue *queue) {
    weir__schedule_lock();
    const bool is_open = !queue->is_closed;
    if (is_open) {
        queue->num_pins++;
        weir__activate(queue);
    }
    weir__schedule_unlock();
    return is_open;
}

void weir__queue_unpin(weir__queue *queue) {
    weir__schedule_lock();
    queue->num_pins--;
    weir__wake(queue);
    weir__schedule_unlock();
}

bool weir__queue_retire(weir__queue *queue) {
    weir_context *context = queue->handle.context;
    pthread_mutex_lock(&queue->retire_lock);
    weir__schedule_lock();
    const weir__list batches = weir__list_take(&queue->passed_batches);
    const weir__list commands = weir__list_take(&queue->finished);
    if (queue->is_retiring)
        weir__list_remove(&context->retiring_queues, &queue->retiring_link);
    queue->is_retiring = false;
    weir__schedule_unlock();

    WEIR__EACH (batch, &batches, weir__batch, link)
        weir__batch_free(batch);
    WEIR__EACH (command, &commands, weir__command, link)
        weir_release(command);
    weir__failures_flush();

    remains taken = {0};
    weir__schedule_lock();
    const bool is_ending = queue->is_active && is_idle(queue) && !queue->is_retiring;
    if (is_ending) {
        queue->is_active = false;
        weir__list_remove(&context->active_queues, &queue->active_link);
        if (queue->is_closed)
            taken = take_remains(queue);
    }
    weir__schedule_unlock();
    release_remains(&taken);
    pthread_mutex_unlock(&queue->retire_lock);
    if (is_ending)
        weir_release(queue);
    return batches.first || commands.first;
}
