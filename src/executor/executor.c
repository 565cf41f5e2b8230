#include "executor/executor.h"

#include <sys/prctl.h>

#include "base/error.h"
#include "base/trace.h"

/* The driver takes little more from further threads. */
enum { SUBMIT_THREADS = 4 };
enum { MOST_COPY_THREADS = 12, DEFAULT_STEP_THREADS = 256 };

/* Something is about to happen: the watcher should spin for a while. */
static void kick(weir__executor *executor) {
    /* The watcher sets is_asleep and then reads is_kicked, so one of the two sees the other. */
    if (atomic_exchange(&executor->is_kicked, true) || !executor->is_asleep)
        return;
    pthread_mutex_lock(&executor->lock);
    pthread_cond_signal(&executor->wake);
    pthread_mutex_unlock(&executor->lock);
}

void weir__executor_add_watch(weir__executor *executor, weir__watch *watch) {
    watch->next = executor->watches;
    executor->watches = watch;
}

void weir__executor_watch(weir__executor *executor, weir__watch *watch) {
    if (watch->is_urgent)
        return;
    watch->is_urgent = true;
    kick(executor);
}

void weir__executor_set_timer(weir__executor *executor, weir__timer *timer, uint64_t when) {
    /*
     * Most deadlines come in order. Hung below the one before, they leave in constant time each,
     * where the heap's first removal would have to pair them all.
     */
    weir__timer *newest = executor->newest_timer;
    weir__timers_add(newest && newest->when <= when ? &newest : &executor->timers, timer, when);
    executor->newest_timer = timer;
    if (when < executor->next_timer) {
        executor->next_timer = when;
        kick(executor);
    }
}

static void fire_timers(weir__executor *executor, uint64_t now) {
    weir__schedule_lock();
    for (weir__timer *timer; (timer = executor->timers) && timer->when <= now;) {
        weir__executor_clear_timer(executor, timer);
        timer->on_time(timer);
        weir__schedule_settle();
    }
    executor->next_timer = executor->timers ? executor->timers->when : WEIR__NEVER;
    weir__schedule_unlock();
}

/* Says whether a word has changed. */
static bool poll_watches(weir__executor *executor, bool *is_any_urgent) {
    bool has_changed = false;
    for (weir__watch *watch = executor->watches; watch; watch = watch->next) {
        if (watch->is_urgent && weir__has_changed(executor, watch)) {
            weir__schedule_lock();
            watch->on_change(watch);
            weir__schedule_unlock();
            has_changed = true;
        }
        *is_any_urgent |= watch->is_urgent;
    }
    return has_changed;
}

static void sleep_until(weir__executor *executor, uint64_t until) {
    pthread_mutex_lock(&executor->lock);
    executor->is_asleep = true;
    if (!executor->is_kicked && !executor->is_parked) {
        weir__cond_wait_until(&executor->wake, &executor->lock, until);
        executor->wakeups++;
    }
    executor->is_asleep = false;
    pthread_mutex_unlock(&executor->lock);
}

static void *watch(void *data) {
    weir__executor *executor = data;
    uint64_t last_event = 0;
    /* The default slack of 50 us is longer than the shortest sleeps. */
    prctl(PR_SET_TIMERSLACK, 1000UL);
    for (unsigned turn = 0; !executor->is_parked; turn++) {
        const uint64_t now = weir__now();
        if (executor->is_kicked) {
            executor->is_kicked = false;
            last_event = now;
        }
        if (now >= executor->next_timer)
            fire_timers(executor, now);
        bool is_any_urgent = false;
        if (poll_watches(executor, &is_any_urgent))
            last_event = now;
        const uint64_t next_timer = executor->next_timer;
        if (now - last_event < WEIR__SPIN_NS)
            weir__relax(turn);
        else if (is_any_urgent)
            sleep_until(executor, WEIR__MIN(now + weir__backoff(now - last_event), next_timer));
        else
            sleep_until(executor, next_timer);
    }
    return NULL;
}

weir_status weir__executor_start(weir__executor *executor, unsigned num_copy_threads,
                                 unsigned max_step_threads) {
    weir__trace_start();
    weir__mutex_init(&executor->lock);
    weir__cond_init(&executor->wake);
    executor->next_timer = WEIR__NEVER;
    const unsigned cores = weir__count_cores();
    if (!num_copy_threads)
        num_copy_threads = WEIR__MIN((cores * 3 + 3) / 4, MOST_COPY_THREADS);
    if (!max_step_threads)
        max_step_threads = DEFAULT_STEP_THREADS;
    /* A spinning worker is only a gain while it has a core to itself. */
    const unsigned spare_cores = cores > 2 ? cores - 2 : 0;
    WEIR__TRY(weir__copier_start(&executor->copier, num_copy_threads, spare_cores));
    WEIR__TRY(weir__pool_start(&executor->step_pool, "weir-step", max_step_threads,
                               WEIR__MIN(spare_cores, 2)));
    WEIR__TRY(weir__pool_start(&executor->submit_pool, "weir-submit", SUBMIT_THREADS,
                               WEIR__MIN(spare_cores, 1)));
    WEIR__TRY(weir__pool_start(&executor->native_pool, "weir-native", max_step_threads,
                               WEIR__MIN(spare_cores, 1)));
    executor->has_watcher = weir__thread_start(&executor->watcher, "weir-watch", watch, executor);
    return executor->has_watcher ? WEIR_OK
                                 : weir__fail(WEIR_ERR_OUT_OF_MEMORY, "cannot start a thread");
}

/* With `is_parked` set. */
static void join_watcher(weir__executor *executor) {
    if (!executor->has_watcher)
        return;
    pthread_mutex_lock(&executor->lock);
    pthread_cond_signal(&executor->wake);
    pthread_mutex_unlock(&executor->lock);
    pthread_join(executor->watcher, NULL);
    executor->has_watcher = false;
}

weir_status weir__executor_start_compiling(weir__executor *executor) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    weir__pool *pool = &executor->compile_pool;
    weir_status status = WEIR_OK;
    pthread_mutex_lock(&lock);
    /* Half of the cores, as a service goes on meanwhile. */
    if (!pool->name)
        status = weir__pool_start(pool, "weir-compile", (weir__count_cores() + 1) / 2, 0);
    if (status != WEIR_OK) {
        weir__pool_stop(pool);
        *pool = (weir__pool){0};
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void weir__executor_stop(weir__executor *executor) {
    /* Under the lock, as the thread that ended the last step may still be inside it. */
    weir__schedule_lock();
    executor->is_parked = true;
    weir__schedule_unlock();
    join_watcher(executor);
    weir__pool_stop(&executor->step_pool);
    weir__pool_stop(&executor->submit_pool);
    weir__pool_stop(&executor->native_pool);
    weir__pool_stop(&executor->compile_pool);
    weir__pool_stop(&executor->copier.pool);
}

void weir__executor_park(weir__executor *executor, uint64_t deadline) {
    weir__schedule_lock();
    for (weir__watch *watch = executor->watches; watch && !executor->is_parked; watch = watch->next)
        watch->words->opened += UINT32_C(1) << 30;
    executor->is_parked = true;
    while (executor->num_submitting && weir__now() < deadline) {
        weir__schedule_unlock();
        weir__sleep(50 * WEIR__US);
        weir__schedule_lock();
    }
    weir__schedule_unlock();
    join_watcher(executor);
}
