/*
 * The executor: a context's worker pools, and the watcher thread, which polls the words that the
 * device writes and keeps the deadlines.
 *
 * The device can be waiting for the watcher, the step pool and the copy pool, at a gate. So those
 * never wait for the driver, and take no lock that is held across a driver call. The exception is a
 * step worker that submits what follows its step, and one worker is always kept from that.
 */
#ifndef WEIR_EXECUTOR_EXECUTOR_H
#define WEIR_EXECUTOR_EXECUTOR_H

#include "executor/copier.h"
#include "executor/timer.h"

/* Two counters in pinned memory. Both only grow, and wrap. Each has a cache line to itself. */
typedef struct weir__words {
    _Alignas(64) atomic_uint passed; /* The device writes the value of its last fence. */
    _Alignas(64) atomic_uint opened; /* The host writes the value of its last open gate. */
    struct weir__words *next_spare;
} weir__words;

/* A pair of words that the executor can watch. It lasts as long as the executor. */
typedef struct weir__watch {
    weir__words *words;
    /* Called under the schedule lock when it has changed. It must update the next two. */
    void (*on_change)(struct weir__watch *watch);
    atomic_uint seen;                    /* Of `words->passed`. */
    _Atomic(const atomic_uint *) signal; /* A further word, which changes from zero. Or NULL. */
    atomic_bool is_urgent; /* The watcher polls it. Written under the schedule lock. */
    struct weir__watch *next;
} weir__watch;

typedef struct weir__executor {
    weir__pool step_pool;    /* Grows, so that one stream's step never waits for another's. */
    weir__pool submit_pool;  /* Gives held work to the driver. */
    weir__pool native_pool;  /* The same for native launches, which may block. */
    weir__pool compile_pool; /* Compiles source for loops. Zeroed until it is started. */
    weir__copier copier;
    _Atomic(weir__watch *) watches; /* A list that only grows, under the schedule lock. */
    _Atomic uint64_t wakeups;
    atomic_bool is_parked; /* The words may be gone, so nothing touches them. */

    /* Written under the schedule lock. */
    weir__timer *timers;
    weir__timer *newest_timer;   /* NULL once it is cleared. */
    _Atomic uint64_t next_timer; /* May be early. */
    unsigned num_submitting;     /* Threads that are giving held work to the driver. */
    unsigned num_helping;        /* Step workers that may be doing so. */

    atomic_bool is_kicked;
    atomic_bool is_asleep;

    pthread_mutex_t lock; /* Guards all below. */
    pthread_cond_t wake;
    pthread_t watcher;
    bool has_watcher;
} weir__executor;

/* Zero means the default for either count. Stop the executor also if this fails. */
weir_status weir__executor_start(weir__executor *executor, unsigned num_copy_threads,
                                 unsigned max_step_threads);

/* Starts `compile_pool`, unless it runs. */
weir_status weir__executor_start_compiling(weir__executor *executor);

/* Joins the threads. No work may remain. Fine on a zeroed executor. */
void weir__executor_stop(weir__executor *executor);

/*
 * For the end of the process: opens every gate, so that exit handlers that wait for the device can
 * return, and waits until `deadline` for weir's threads to leave the driver.
 */
void weir__executor_park(weir__executor *executor, uint64_t deadline);

/* These need the schedule lock. */

void weir__executor_add_watch(weir__executor *executor, weir__watch *watch);
/* Has the watcher poll it, until its owner clears `is_urgent`. */
void weir__executor_watch(weir__executor *executor, weir__watch *watch);
/* `on_time` is called under the schedule lock. */
void weir__executor_set_timer(weir__executor *executor, weir__timer *timer, uint64_t when);

static inline void weir__executor_clear_timer(weir__executor *executor, weir__timer *timer) {
    if (executor->newest_timer == timer)
        executor->newest_timer = NULL;
    weir__timers_remove(&executor->timers, timer);
}

/* Needs no lock. */
static inline bool weir__has_changed(const weir__executor *executor, const weir__watch *watch) {
    const atomic_uint *signal = watch->signal;
    return !executor->is_parked && (watch->words->passed != watch->seen || (signal && *signal));
}

/* How long to sleep after polling in vain for so long: a wait ends at most a sixteenth late. */
static inline uint64_t weir__backoff(uint64_t waited) {
    return WEIR__MIN(WEIR__MAX(waited / 16, 15 * WEIR__US), 16 * WEIR__MS);
}

/* Sleeping and being woken by the watcher costs about this much, so shorter waits spin. */
#define WEIR__SPIN_NS (150 * WEIR__US)

#endif
