/* The stock of queues. Making a driver stream can wait for the device, so they are made early. */
#include "core/queue.h"

#include "core/process.h"

enum { LOWERING_STREAMS = 4, ROUNDS_PER_FED_BATCH = 4 };

static weir_status add_queue(weir_context *context, uint32_t priority, weir__queue_state state,
                             weir__queue **out) {
    weir__queue *queue = weir__alloc(sizeof *queue);
    if (!queue)
        return WEIR_ERR_OUT_OF_MEMORY;
    weir_status status = weir__take_lane(context, &queue->lane);
    if (status == WEIR_OK)
        status = WEIR__CU(context, StreamCreateWithPriority, &queue->native, CU_STREAM_NON_BLOCKING,
                          priority == WEIR__FOR_LOWERING ? 0 : -(int)priority);
    if (status != WEIR_OK) {
        if (queue->lane)
            weir__executor_return_lane(queue->lane);
        weir__free(queue);
        return status;
    }
    queue->context = context;
    queue->priority = priority;
    queue->state = state;
    queue->last_marker = queue->lane->words->passed;
    weir__mutex_init(&queue->lock);
    weir__mutex_init(&queue->retire_lock);

    pthread_mutex_lock(&context->lock);
    _Atomic(weir__queue *) *end = &context->queues;
    while (*end)
        end = &(*end)->next;
    *end = queue;
    pthread_mutex_unlock(&context->lock);
    *out = queue;
    return WEIR_OK;
}

static uint32_t count_wanted(const weir_context *context, uint32_t priority) {
    uint32_t count = context->num_streams;
    return priority ? (count + 7) / 8 : count;
}

weir_status weir__queues_stock(weir_context *context, uint32_t count) {
    weir__queue *queue;
    context->num_streams = count;
    for (uint32_t priority = 0; priority <= context->info.max_priority; priority++)
        for (uint32_t i = 0; i < count_wanted(context, priority); i++)
            WEIR__TRY(add_queue(context, priority, WEIR__QUEUE_FREE, &queue));
    for (uint32_t i = 0; i < LOWERING_STREAMS; i++)
        WEIR__TRY(add_queue(context, WEIR__FOR_LOWERING, WEIR__QUEUE_FREE, &queue));
    return WEIR_OK;
}

/* Finds a priority that has less than a quarter of its stock left. */
static bool find_shortage(weir_context *context, uint32_t *priority) {
    for (*priority = 0; *priority <= context->info.max_priority && !context->fault; ++*priority) {
        uint32_t missing = count_wanted(context, *priority) / 4;
        for (weir__queue *queue = context->queues; queue && missing; queue = queue->next)
            missing -= queue->priority == *priority &&
                       (queue->state == WEIR__QUEUE_FREE || queue->state == WEIR__QUEUE_LEFT);
        if (missing)
            return true;
    }
    return false;
}

bool weir__queues_are_short(weir_context *context) {
    uint32_t priority;
    return find_shortage(context, &priority);
}

void weir__queues_restock(weir_context *context) {
    weir__queue *queue;
    uint32_t priority;
    /* Do not try for ever if the driver has no more. */
    if (find_shortage(context, &priority) &&
        add_queue(context, priority, WEIR__QUEUE_FREE, &queue) != WEIR_OK)
        context->num_streams = 0;
}

/* With the queue locked. */
static void go_idle(weir__queue *queue) {
    weir_clear(&queue->ring);
    queue->is_busy = false;
    weir__device_vacate(queue->context->shared);
}

/* With the queue locked: frees a left queue on which nothing remains. */
static void recycle(weir__queue *queue) {
    const weir__driver *cu = queue->context->cu;
    if (queue->own_capture)
        queue->own_capture->cls->discard(queue->own_capture, queue);
    WEIR_AUTO weir__recorder *joined =
        queue->was_captured ? weir__find_capture(queue->context, queue->joined_capture) : NULL;
    if (joined)
        return;
    if (weir__queue_may_be_captured(queue) && !queue->context->fault) {
        CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
        cu->StreamIsCapturing(queue->native, &capture);
        if (capture != CU_STREAM_CAPTURE_STATUS_NONE && queue->is_stuck) {
            /* Only the thread that began this capture may end it. Destroying the stream does. */
            cu->StreamDestroy(queue->native);
            queue->native = NULL;
            queue->state = WEIR__QUEUE_BROKEN;
            return;
        }
        if (capture != CU_STREAM_CAPTURE_STATUS_NONE ||
            (queue->is_exposed && cu->StreamQuery(queue->native) == CUDA_ERROR_NOT_READY))
            return;
    }
    queue->is_exposed = queue->was_captured = false;
    queue->is_stuck = false;
    queue->max_pending = queue->refused_entries = 0;
    weir__lane_lock(queue->lane);
    queue->failure = (weir__failure){0};
    weir__lane_unlock(queue->lane);
    queue->state = WEIR__QUEUE_FREE;
}

static bool try_claim(weir__queue *queue) {
    if (queue->state == WEIR__QUEUE_LEFT && pthread_mutex_trylock(&queue->lock) == 0) {
        if (queue->state == WEIR__QUEUE_LEFT && !queue->open && !queue->num_unretired)
            recycle(queue);
        pthread_mutex_unlock(&queue->lock);
    }
    weir__queue_state free_state = WEIR__QUEUE_FREE;
    return queue->state == WEIR__QUEUE_FREE &&
           atomic_compare_exchange_strong(&queue->state, &free_state, WEIR__QUEUE_OWNED);
}

weir_status weir__queue_take(weir_context *context, uint32_t priority, weir__queue **out) {
    /* Oldest first: the driver deals its few hardware queues out to streams in turn. */
    WEIR__EACH_QUEUE (queue, context) {
        if (queue->priority == priority && try_claim(queue)) {
            if (weir__queues_are_short(context))
                weir__keeper_call(context);
            *out = queue;
            return WEIR_OK;
        }
    }
    if (weir__device_needs_this_thread(context))
        return weir__fail(WEIR_ERR_WOULD_DEADLOCK,
                          "the streams made ahead of time have run out, and making one can wait "
                          "for a step on this thread's loop; raise the context's num_streams");
    return add_queue(context, priority, WEIR__QUEUE_OWNED, out);
}

weir_status weir__queue_begin_capture(weir__queue *queue, CUstreamCaptureMode mode, CUgraph graph) {
    weir__device_occupy(queue->context->shared);
    weir_status status = graph ? WEIR__CU(queue->context, StreamBeginCaptureToGraph, queue->native,
                                          graph, NULL, NULL, 0, mode)
                               : WEIR__CU(queue->context, StreamBeginCapture, queue->native, mode);
    if (status != WEIR_OK)
        weir__device_vacate(queue->context->shared);
    return status;
}

CUresult weir__queue_end_capture(weir__queue *queue, CUgraph *out) {
    const weir__driver *cu = queue->context->cu;
    CUresult result = cu->StreamEndCapture(queue->native, out);
    weir__device_vacate(queue->context->shared);
    if (result != CUDA_SUCCESS) {
        CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
        cu->StreamIsCapturing(queue->native, &capture);
        queue->is_stuck = capture != CU_STREAM_CAPTURE_STATUS_NONE;
        *out = NULL;
    }
    return result;
}

void weir__queues_shed_rings(weir_context *context) {
    WEIR__EACH_QUEUE (queue, context) {
        if (!queue->is_busy || weir__queue_count_pending(queue) ||
            pthread_mutex_trylock(&queue->lock) != 0)
            continue;
        weir_clear(&queue->ring);
        pthread_mutex_unlock(&queue->lock);
    }
}

void weir__queue_leave(weir__queue *queue) {
    queue->state = WEIR__QUEUE_LEFT;
    weir__keeper_call(queue->context);
}

/* With the queue locked. Says whether it sealed a batch. */
static bool tend(weir__queue *queue, bool is_trimming) {
    bool is_idle = !queue->open && !queue->num_unretired;
    bool has_sealed = false;
    if (queue->open) {
        CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
        if (!queue->context->fault)
            queue->context->cu->StreamIsCapturing(queue->native, &capture);
        has_sealed =
            capture == CU_STREAM_CAPTURE_STATUS_NONE && weir__queue_seal(queue, NULL) == WEIR_OK;
    }
    bool is_left = queue->state == WEIR__QUEUE_LEFT;
    if (is_idle && queue->is_busy && (queue->was_idle || is_trimming || is_left))
        go_idle(queue);
    queue->was_idle = is_idle;
    if (is_idle && is_left)
        recycle(queue);
    return has_sealed;
}

weir__tending weir__queues_tend(weir_context *context, bool is_trimming) {
    weir__tending tending = {0};
    WEIR__EACH_QUEUE (queue, context) {
        if (!queue->is_busy && queue->state != WEIR__QUEUE_LEFT)
            continue;
        weir__lane_poll(queue->lane, weir__now());
        tending.has_advanced |= weir__queue_retire(queue);
        uint64_t submitted = queue->submitted;
        bool is_being_fed = submitted != queue->seen_submitted && !is_trimming;
        queue->seen_submitted = submitted;
        /*
         * A thread that is feeding the queue seals it more cheaply than it waits for this one to.
         * And a holder of the lock may be waiting in the driver, which the watchdog must not.
         */
        if (!is_being_fed && pthread_mutex_trylock(&queue->lock) == 0) {
            tending.has_changed |= tend(queue, is_trimming);
            pthread_mutex_unlock(&queue->lock);
        } else {
            if (++queue->num_fed_rounds % ROUNDS_PER_FED_BATCH == 0)
                queue->is_seal_due = true;
            tending.has_changed = true;
        }
        tending.is_any_busy |= queue->is_busy;
        tending.is_any_left |= queue->state == WEIR__QUEUE_LEFT;
    }
    return tending;
}

void weir__queues_destroy(weir_context *context) {
    for (weir__queue *queue = atomic_exchange(&context->queues, NULL), *next; queue; queue = next) {
        next = queue->next;
        if (queue->native) {
            /* A batch passes when the host has seen its end. The device may still be at the words.
             */
            if (queue->was_used)
                context->cu->StreamSynchronize(queue->native);
            context->cu->StreamDestroy(queue->native);
        }
        weir__free(queue);
    }
}
