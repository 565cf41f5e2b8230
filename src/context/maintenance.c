#include "context/maintenance.h"

#include "base/driver_ban.h"
#include "context/destroy.h"
#include "context/quiet.h"
#include "context/reclaim.h"
#include "core/deferred.h"
#include "core/loop.h"
#include "core/process.h"
#include "memory/registration.h"
#include "queue/pause.h"
#include "queue/poll.h"
#include "stream/recorder.h"

/* The sleep between rounds starts at the shortest, and doubles while nothing changes. */
#define SHORTEST_SLEEP_NS WEIR__MS
#define LONGEST_SLEEP_NS (32 * WEIR__MS)
#define WATCHDOG_NS (8 * WEIR__MS)
#define DRAINING_SLEEP_NS (100 * WEIR__US)
enum { LASTING_CHECKS = 8 };
/* Waking this thread costs a launch several microseconds, so it stays about for a next request. */
enum { LINGERING_ROUNDS = 4 };

/*
 * The watchdog. After a fault the device writes no fence and the driver runs no host function, so
 * waits would hang unless something asks the driver.
 */
static void watch_for_fault(weir_context *context) {
    uint64_t now = weir__now();
    if (context->fault || now - context->maintenance.last_check < WATCHDOG_NS)
        return;
    context->maintenance.last_check = now;
    CUresult result = context->cu->StreamQuery(context->service);
    const bool is_healthy = result == CUDA_ERROR_NOT_READY ||
                            weir__log_result(context, result, "StreamQuery") ||
                            result == CUDA_ERROR_OUT_OF_MEMORY;
    context->maintenance.num_failed_checks =
        is_healthy ? 0 : context->maintenance.num_failed_checks + 1;
    /* This query is always valid, so an error that persists means that the context is dead. */
    if (context->maintenance.num_failed_checks == LASTING_CHECKS)
        weir__lose(context, result);
}

typedef struct round_result {
    bool has_changed;
    bool is_unfinished; /* Something will need another round without asking for one. */
    weir__quiet_state quiet;
    bool is_closed;
} round_result;

static bool has_dead(weir__maintenance *maintenance) {
    pthread_mutex_lock(&maintenance->lock);
    const bool has_any = maintenance->dead.first != NULL;
    pthread_mutex_unlock(&maintenance->lock);
    return has_any;
}

static void close_context(weir__scope *scope) {
    weir_context *context = scope->context;
    weir__schedule_lock();
    weir__list_remove(&context->shared->contexts, &context->device_link);
    weir__schedule_unlock();
    weir__context_close(scope);
}

/* With `is_ending` no public handle remains, so no new work can start. */
static round_result do_round(weir_context *context, bool is_ending) {
    round_result r = {.is_unfinished = true};
    weir__scope scope;
    weir__name_call("weir's maintenance thread", context->label);
    /* A lost context must end even if the driver no longer lets it be current. */
    if (weir__enter_unchecked(context, &scope) != WEIR_OK && !context->fault) {
        weir__abandon_quiet(context);
        return r;
    }
    weir__discard_abandoned_captures(context);
    weir__poll_result queues = weir__queues_poll(context, context->shared->pause == WEIR__DRAINING);
    const bool has_suspects = weir__channels_clear_suspects(context);
    if (queues.is_any_busy && !queues.has_advanced)
        watch_for_fault(context);
    const bool has_abandoned = weir__loops_drain_abandoned(context);
    r.has_changed =
        weir__reclaim_without_waiting(context) || queues.has_changed || queues.has_advanced;
    r.is_unfinished = queues.is_any_busy || has_suspects || has_abandoned;
    /* In this order, as a handle is listed as dead before it stops being counted. */
    const bool is_ready = is_ending && !r.is_unfinished && !context->internal_handles &&
                          !has_dead(&context->maintenance);
    r.quiet = weir__seek_quiet(context, is_ready);
    /* Another context's pause is waiting for this one's batches. */
    if (queues.is_any_busy && context->shared->pause == WEIR__DRAINING)
        r.quiet = WEIR__IS_DRAINING;
    r.is_closed = r.quiet == WEIR__MAY_CLOSE ||
                  (is_ready && r.quiet == WEIR__AWAITING_QUIET && weir__is_teardown_awaited());
    if (r.is_closed)
        close_context(&scope);
    else if (scope.is_complete)
        weir__leave(&scope);
    if (r.quiet == WEIR__MAY_CLOSE)
        weir__pause_end(context->shared);
    return r;
}

/* Sleeps until the next round is due, and returns the length of the next sleep. */
static uint64_t sleep_until_due(weir__maintenance *maintenance, uint64_t sleep_ns,
                                bool *is_ending) {
    pthread_mutex_lock(&maintenance->lock);
    if (maintenance->is_requested)
        sleep_ns = WEIR__MIN(sleep_ns, maintenance->is_ending ? 0 : SHORTEST_SLEEP_NS);
    if (sleep_ns) {
        maintenance->is_in_long_sleep = sleep_ns > SHORTEST_SLEEP_NS;
        weir__cond_wait_until(&maintenance->wake, &maintenance->lock,
                              sleep_ns == WEIR__NEVER ? sleep_ns : weir__now() + sleep_ns);
        maintenance->is_in_long_sleep = false;
        maintenance->wakeups++;
    }
    sleep_ns = maintenance->is_requested || !sleep_ns
                   ? SHORTEST_SLEEP_NS
                   : WEIR__MIN(sleep_ns, LONGEST_SLEEP_NS / 2) * 2;
    maintenance->rounds_since_request =
        maintenance->is_requested ? 0 : maintenance->rounds_since_request + 1;
    maintenance->is_requested = false;
    *is_ending = maintenance->is_ending;
    pthread_mutex_unlock(&maintenance->lock);
    return sleep_ns;
}

static void publish(weir_context *context, const round_result *r) {
    const bool is_owner_waiting = weir__has_quarantine(context) || weir__unpin_need(context);
    weir__maintenance *maintenance = &context->maintenance;
    pthread_mutex_lock(&maintenance->lock);
    maintenance->has_work = maintenance->is_requested || r->has_changed || is_owner_waiting;
    pthread_mutex_unlock(&maintenance->lock);
}

static void *maintain(void *data) {
    weir_context *context = data;
    weir__maintenance *maintenance = &context->maintenance;
    weir__driver_ban = "a destructor";
    for (uint64_t sleep_ns = WEIR__NEVER;;) {
        bool is_ending;
        sleep_ns = sleep_until_due(maintenance, sleep_ns, &is_ending);
        pthread_mutex_lock(&maintenance->work_lock);
        if (weir__is_exiting) {
            weir__abandon_quiet(context);
            pthread_mutex_unlock(&maintenance->work_lock);
            return NULL;
        }
        const round_result r = do_round(context, is_ending);
        pthread_mutex_unlock(&maintenance->work_lock);
        if (r.is_closed)
            break;
        publish(context, &r);
        if (r.quiet == WEIR__MADE_A_CALL)
            sleep_ns = is_ending ? 0 : WEIR__US;
        else if (r.quiet == WEIR__IS_DRAINING)
            sleep_ns = DRAINING_SLEEP_NS;
        else if (r.has_changed || maintenance->rounds_since_request < LINGERING_ROUNDS)
            sleep_ns = SHORTEST_SLEEP_NS;
        else if (!r.is_unfinished && !is_ending && r.quiet == WEIR__NOTHING_DUE)
            sleep_ns = WEIR__NEVER;
    }
    weir__name_call(NULL, NULL);
    weir__process_remove_and_free(context);
    return NULL;
}

weir_status weir__maintenance_start(weir_context *context) {
    pthread_t thread;
    if (!weir__thread_start(&thread, "weir-maintain", maintain, context))
        return weir__fail(WEIR_ERR_OUT_OF_MEMORY, "cannot start a thread");
    pthread_detach(thread);
    weir__process_add(context);
    weir__schedule_lock();
    weir__list_push(&context->shared->contexts, &context->device_link);
    weir__schedule_unlock();
    return WEIR_OK;
}
