#include "queue/channel.h"

#include "base/trace.h"
#include "memory/pinned.h"
#include "queue/gate.h"
#include "queue/staging.h"

enum { LOWERING_STREAMS = 8 };

#define EACH_SET(set, context) WEIR__EACH (set, &(context)->channel_sets, weir__channel_set, link)
#define EACH_CHANNEL(channel, context)                                                             \
    for (weir__channel *channel = (weir__channel *)(context)->executor.watches; channel;           \
         channel = (weir__channel *)channel->watch.next)

static bool serves_queues(const weir__channel_set *set) {
    return set->priority < WEIR__FOR_WRAPPING;
}

/* Passing batches. */

static void pass_batch(weir__channel *channel, weir__batch *batch) {
    weir__queue *queue = channel->owner;
    weir_context *context = channel->set->context;
    channel->num_passed++;
    channel->entries -= batch->entries;
    context->shared->entries -= batch->entries;
    context->shared->exposed_entries -= batch->is_exposed ? batch->entries : 0;
    context->num_batches--;
    queue->num_batches--;
    queue->num_completed += batch->num_ops;
    weir__ring_return(&batch->ring);
    if (batch->uses.handles)
        weir__list_push(&queue->passed_batches, &batch->link);
    else
        weir__free(batch);
}

bool weir__channel_poll(weir__channel *channel) {
    const weir_context *context = channel->set->context;
    if (context->executor.is_parked)
        return false;
    const uint32_t passed = channel->watch.words->passed;
    const uint64_t before = channel->num_passed;
    channel->watch.seen = passed;
    /* After a fault the device writes no more fences. */
    weir__batch *batch;
    while ((batch = WEIR__ITEM(channel->batches.first, weir__batch, link)) &&
           (context->fault || weir__has_passed(batch, passed))) {
        weir__list_pop(&channel->batches);
        pass_batch(channel, batch);
    }
    channel->watch.signal = batch ? batch->signal : NULL;
    if (channel->num_passed == before)
        return false;
    /* An owner that still waits asks again. */
    channel->watch.is_urgent &=
        channel->batches.first != NULL && !weir__is_unhurried(channel->owner);
    weir__unblock_first(&channel->waiting);
    weir__wake(channel->owner);
    if (channel->owner->channel != channel)
        weir__channel_return_if_idle(channel);
    return true;
}

static void on_change(weir__watch *watch) {
    weir__channel_poll((weir__channel *)watch);
}

/* Making channels. */

static weir_status make_native(const weir__channel_set *set, CUstream *out) {
    weir_context *context = set->context;
    const int priority = serves_queues(set) ? -(int)set->priority : 0;
    if (set->priority == WEIR__FOR_WRAPPING)
        return WEIR_OK;
    if (weir__gates_need_this_thread(context))
        return weir__fail(WEIR_ERR_WOULD_DEADLOCK,
                          "the driver streams made ahead of time have run out, and making one can "
                          "wait for a step on this thread's loop; raise the %s's num_streams",
                          set->green ? "split" : "context");
    if (!set->green)
        return WEIR__CU(context, StreamCreateWithPriority, out, CU_STREAM_NON_BLOCKING, priority);
    pthread_mutex_lock(&set->green->lock);
    const weir_status status = WEIR__CU(context, GreenCtxStreamCreate, out, set->green->native,
                                        CU_STREAM_NON_BLOCKING, priority);
    pthread_mutex_unlock(&set->green->lock);
    return status;
}

static void lend(weir__channel *channel, weir__queue *queue) {
    channel->is_taken = channel->is_fresh = channel->was_used = true;
    channel->owner = queue;
    queue->channel = channel;
    if (channel->set->context->is_traced && channel->native)
        weir__trace_name_stream(channel->native, queue->handle.label);
}

/* The queue that has waited longest gets it. */
static void set_free(weir__channel *channel) {
    channel->owner = NULL;
    channel->is_taken = false;
    channel->watch.is_urgent = false;
    weir__queue *next = weir__unblock_first(&channel->set->waiting);
    if (next)
        lend(channel, next);
}

/* Without the lock. With `out`, the new channel is taken. */
static weir_status add_channel(weir__channel_set *set, weir__channel **out) {
    weir__channel *channel = weir__alloc(sizeof *channel);
    if (!channel)
        return WEIR_ERR_OUT_OF_MEMORY;
    weir__scope scope;
    CUstream native = NULL;
    weir_status status = weir__enter_unchecked(set->context, &scope);
    if (status == WEIR_OK) {
        status = weir__take_words(set->context, &channel->watch.words);
        if (status == WEIR_OK)
            status = make_native(set, &native);
        weir__leave(&scope);
    }
    if (status != WEIR_OK) {
        weir__free(channel);
        return status;
    }
    channel->watch.on_change = on_change;
    channel->set = set;
    channel->native = native;
    channel->is_taken = true;

    weir__schedule_lock();
    weir__channel **end = &set->first;
    while (*end)
        end = &(*end)->next;
    *end = channel;
    set->num_shared++;
    weir__executor_add_watch(&set->context->executor, &channel->watch);
    if (out)
        *out = channel;
    else
        set_free(channel);
    weir__schedule_unlock();
    return WEIR_OK;
}

static weir_status add_channel_locked(weir__channel_set *set, weir__channel **out) {
    weir__schedule_unlock();
    const weir_status status = add_channel(set, out);
    weir__schedule_lock();
    return status;
}

weir__channel_set *weir__channel_set_of(weir_context *context, const weir__green *green,
                                        uint32_t priority) {
    weir__channel_set *found = NULL;
    weir__schedule_lock();
    for (weir__link *link = context->channel_sets.first; link && !found; link = link->next) {
        weir__channel_set *set = WEIR__OUTER(link, weir__channel_set, link);
        found = set->green == green && set->priority == priority ? set : NULL;
    }
    weir__schedule_unlock();
    return found;
}

static weir_status fill(weir_context *context, weir__green *green, uint32_t priority,
                        uint32_t wanted) {
    weir__channel_set *set = weir__channel_set_of(context, green, priority);
    const bool is_new = !set;
    if (is_new && !(set = weir__alloc(sizeof *set)))
        return WEIR_ERR_OUT_OF_MEMORY;
    weir_status status = WEIR_OK;
    weir__schedule_lock();
    if (is_new) {
        *set = (weir__channel_set){context, green, priority};
        weir__list_push(&context->channel_sets, &set->link);
    }
    while (status == WEIR_OK && set->num_shared < wanted)
        status = add_channel_locked(set, NULL);
    if (status == WEIR_OK)
        set->num_wanted = WEIR__MAX(set->num_wanted, wanted);
    weir__schedule_unlock();
    return status;
}

weir_status weir__channels_fill(weir_context *context, weir__green *green, uint32_t num_streams) {
    for (uint32_t priority = 0; priority <= context->info.max_priority; priority++)
        WEIR__TRY(fill(context, green, priority, priority ? (num_streams + 7) / 8 : num_streams));
    WEIR__TRY(fill(context, green, WEIR__FOR_LOWERING, LOWERING_STREAMS));
    if (!green)
        return fill(context, NULL, WEIR__FOR_WRAPPING, 0);
    if (!green->probe)
        green->probe = weir__channel_set_of(context, green, 0)->first->native;
    return WEIR_OK;
}

static bool is_low(const weir__channel_set *set) {
    return serves_queues(set) && !set->is_refill_paused && set->num_shared < set->num_wanted / 2 &&
           (!set->green || set->green->num_partitions);
}

static weir__channel_set *find_low(weir_context *context) {
    weir__channel_set *found = NULL;
    weir__schedule_lock();
    EACH_SET(set, context)
    found = !context->fault && is_low(set) ? set : found;
    weir__schedule_unlock();
    return found;
}

bool weir__channels_are_low(weir_context *context) {
    return find_low(context) != NULL;
}

void weir__channels_refill_one(weir_context *context) {
    weir__channel_set *set = find_low(context);
    if (!set || add_channel(set, NULL) == WEIR_OK)
        return;
    weir__schedule_lock();
    set->is_refill_paused = true;
    weir__schedule_unlock();
}

/* Borrowing. */

/*
 * Oldest first: the driver assigns its few hardware queues to streams round-robin, so streams that
 * were made in a row do not share one.
 */
static weir__channel *find_free(const weir__channel_set *set) {
    weir__channel *channel = set->first;
    while (channel && channel->is_taken)
        channel = channel->next;
    return channel;
}

bool weir__channel_borrow(weir__queue *queue) {
    weir__channel *channel = queue->channel ? NULL : find_free(queue->set);
    if (channel)
        lend(channel, queue);
    return queue->channel != NULL;
}

weir_status weir__channel_seize(weir__queue *queue) {
    weir__channel *channel;
    if (weir__channel_borrow(queue))
        return WEIR_OK;
    WEIR__TRY(add_channel_locked(queue->set, &channel));
    lend(channel, queue);
    return WEIR_OK;
}

void weir__channel_return_if_idle(weir__channel *channel) {
    if (!channel->owner || channel->entries || channel->num_pins || channel->is_reserved)
        return;
    if (channel->owner->channel == channel)
        channel->owner->channel = NULL;
    set_free(channel);
}

/* Reserving. */

void weir__channel_unreserve(weir__channel *channel) {
    channel->is_reserved = false;
    channel->set->num_shared++;
}

/* One channel always stays shared, or queues that wait for their turn would never get it. */
static weir_status reserve(weir__channel *channel) {
    weir__channel_set *set = channel->set;
    channel->is_taken = channel->is_reserved = true;
    set->num_shared--;
    set->is_refill_paused = false;
    if (is_low(set))
        weir__maintenance_request(set->context);
    const weir_status status =
        set->num_shared || !serves_queues(set) ? WEIR_OK : add_channel_locked(set, NULL);
    if (status != WEIR_OK)
        weir__channel_unreserve(channel);
    return status;
}

weir_status weir__channel_keep(weir__queue *queue) {
    WEIR__TRY(weir__channel_seize(queue));
    const weir_status status = reserve(queue->channel);
    if (status != WEIR_OK)
        weir__channel_return_if_idle(queue->channel);
    return status;
}

static void release(weir__channel *channel, bool is_suspect) {
    channel->owner = NULL;
    if (channel->set->priority == WEIR__FOR_WRAPPING) {
        /* Its owner may destroy the driver stream now, so the driver must not be asked about it. */
        channel->native = NULL;
        channel->is_stuck = false;
    } else if (is_suspect || channel->is_stuck) {
        channel->is_suspect = true;
        if (serves_queues(channel->set))
            weir__maintenance_request(channel->set->context);
        return;
    }
    weir__channel_unreserve(channel);
    set_free(channel);
}

void weir__channel_release(weir__channel *channel, bool is_suspect) {
    weir__schedule_lock();
    release(channel, is_suspect);
    weir__schedule_unlock();
}

void weir__channel_abandon(weir__channel *channel) {
    channel->owner->channel = NULL;
    if (channel->is_reserved)
        release(channel, true);
    else
        set_free(channel);
}

/* A failed query counts as captured, so that the channel is left alone until the next time. */
static bool is_captured(weir_context *context, CUstream stream) {
    CUstreamCaptureStatus capture;
    return !WEIR__CU_LOGGED(context, StreamIsCapturing, stream, &capture) ||
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

static bool is_running(weir_context *context, CUstream stream) {
    const CUresult result = context->cu->StreamQuery(stream);
    return result == CUDA_ERROR_NOT_READY || !weir__log_result(context, result, "StreamQuery");
}

/* Says whether it is still a suspect. */
static bool examine(weir__channel *channel) {
    weir_context *context = channel->set->context;
    const bool is_held = !context->fault && is_captured(context, channel->native);
    if (is_held && channel->is_stuck) {
        /* Only the thread that began this capture may end it, so destroy the stream instead. */
        WEIR__CU_LOGGED(context, StreamDestroy, channel->native);
        channel->native = NULL;
        return false;
    }
    channel->is_stuck = false;
    const bool is_suspect = is_held || (!context->fault && serves_queues(channel->set) &&
                                        is_running(context, channel->native));
    weir__schedule_lock();
    channel->is_suspect = is_suspect;
    if (!is_suspect)
        release(channel, false);
    weir__schedule_unlock();
    return is_suspect;
}

/* With the lock, which it lets go of meanwhile. Says whether any remains. */
static bool clear_suspects(weir__channel_set *set) {
    bool is_any_left = false;
    for (weir__channel *channel = set->first; channel; channel = channel->next) {
        if (!channel->is_suspect)
            continue;
        channel->is_suspect = false;
        weir__schedule_unlock();
        /* The driver crashes if a capture ends during a query of one of its streams. */
        if (serves_queues(set))
            pthread_mutex_lock(&set->context->capture_lock);
        is_any_left |= examine(channel);
        if (serves_queues(set))
            pthread_mutex_unlock(&set->context->capture_lock);
        weir__schedule_lock();
    }
    return is_any_left;
}

bool weir__channels_clear_suspects(weir_context *context) {
    bool is_any_left = false;
    weir__schedule_lock();
    EACH_SET(set, context)
    is_any_left |= serves_queues(set) && clear_suspects(set);
    weir__schedule_unlock();
    return is_any_left;
}

weir_status weir__channel_reserve(weir__channel_set *set, weir__channel **out) {
    weir__schedule_lock();
    if (!find_free(set) && set->priority == WEIR__FOR_LOWERING)
        clear_suspects(set);
    *out = find_free(set);
    weir_status status = *out ? WEIR_OK : add_channel_locked(set, out);
    if (status == WEIR_OK && (status = reserve(*out)) != WEIR_OK)
        set_free(*out);
    weir__schedule_unlock();
    return status;
}

weir_status weir__begin_native_capture(weir_context *context, CUstream stream,
                                       CUstreamCaptureMode mode, CUgraph graph) {
    context->shared->num_captures++;
    const weir_status status =
        graph ? WEIR__CU(context, StreamBeginCaptureToGraph, stream, graph, NULL, NULL, 0, mode)
              : WEIR__CU(context, StreamBeginCapture, stream, mode);
    if (status != WEIR_OK)
        context->shared->num_captures--;
    return status;
}

CUresult weir__end_native_capture(weir__channel *channel, CUstream stream, CUgraph *out) {
    weir_context *context = channel->set->context;
    const CUresult result = context->cu->StreamEndCapture(stream, out);
    context->shared->num_captures--;
    if (result != CUDA_SUCCESS) {
        if (channel->set->priority != WEIR__FOR_WRAPPING)
            channel->is_stuck = is_captured(context, stream);
        *out = NULL;
    }
    return result;
}

weir_status weir__begin_lowering(weir_context *context, const weir__green *green, CUgraph graph,
                                 weir__channel **out) {
    WEIR__TRY(weir__channel_reserve(weir__channel_set_of(context, green, WEIR__FOR_LOWERING), out));
    const weir_status status =
        weir__begin_native_capture(context, (*out)->native, CU_STREAM_CAPTURE_MODE_RELAXED, graph);
    if (status != WEIR_OK)
        weir__channel_release(*out, false);
    return status;
}

weir_status weir__end_lowering(weir__channel *channel, weir_status status, CUgraph *out) {
    weir_context *context = channel->set->context;
    const CUresult result = weir__end_native_capture(channel, channel->native, out);
    weir__channel_release(channel, false);
    return status == WEIR_OK ? weir__check_result(context, result, "StreamEndCapture") : status;
}

void weir__channels_destroy(weir_context *context) {
    EACH_CHANNEL(channel, context) {
        /* The device may still be reading a gate's word, which is about to be freed. */
        if (channel->native && channel->was_used && !channel->is_suspect)
            WEIR__CU_LOGGED(context, StreamSynchronize, channel->native);
        if (channel->native)
            WEIR__CU_LOGGED(context, StreamDestroy, channel->native);
        if (channel->fork)
            WEIR__CU_LOGGED(context, EventDestroy, channel->fork);
    }
}

void weir__channels_free(weir_context *context) {
    for (weir__watch *watch = context->executor.watches, *next; watch; watch = next) {
        next = watch->next;
        weir__free_host_gates((weir__channel *)watch);
        weir__free(watch);
    }
    EACH_SET(set, context)
    weir__free(set);
}
