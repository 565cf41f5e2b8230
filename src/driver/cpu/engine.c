/*
 * The threads that step nodes.
 *
 * Threads are woken one at a time: each wakes the next before it lets go of the lock, if
 * anything is left to do. However many nodes wait for a word in memory, one thread polls for all.
 */
#include <stdlib.h>

#include "driver/cpu/block.h"
#include "driver/cpu/node.h"

#define SPIN_NS (50 * WEIR__US)
#define MAX_SLEEP_NS WEIR__MS
enum { SPIN_TURNS = 32 };

typedef struct worker {
    struct worker *next;
    pthread_t thread;
} worker;

static struct {
    worker *workers;
    weir__list ready;
    weir__list polled;
    pthread_cond_t wake_idle;
    pthread_cond_t wake_poller;
    uint64_t polled_since; /* When `polled` last changed. Sleeps grow with the time since. */
    unsigned num_idle;
    bool has_poller;
    bool is_waking; /* A thread has been woken or started, and has not yet got the lock. */
    bool is_stopping;
} engine;

static _Thread_local bool is_stepping; /* This thread looks at the lists before it sleeps. */

static bool resume_polled(void) {
    bool is_any_resumed = false;
    WEIR__EACH (node, &engine.polled, cpu_node, run.link) {
        if (node->kind->can_resume(node)) {
            weir__list_remove(&engine.polled, &node->run.link);
            weir__cpu_resume(node);
            is_any_resumed = true;
        }
    }
    return is_any_resumed;
}

static void poll_once(void) {
    const uint64_t now = weir__now();
    const uint64_t waited = now - engine.polled_since;
    if (resume_polled()) {
        engine.polled_since = now;
        return;
    }
    engine.has_poller = true;
    if (waited < SPIN_NS) {
        weir__cpu_unlock();
        for (unsigned turn = 0; turn < SPIN_TURNS; turn++)
            weir__relax(turn);
        weir__cpu_lock();
    } else {
        weir__cpu_sleep_on(&engine.wake_poller, now + WEIR__MIN(waited / 4, MAX_SLEEP_NS));
    }
    engine.has_poller = false;
}

static void *work(void *unused) {
    (void)unused;
    is_stepping = true;
    weir__cpu_lock();
    engine.is_waking = false;
    while (engine.ready.first || !engine.is_stopping) {
        cpu_node *node = WEIR__ITEM(engine.ready.first, cpu_node, run.link);
        if (node) {
            weir__cpu_withdraw(node);
            if (node->kind->step(node))
                node->on_done(node);
        } else if (engine.polled.first && !engine.has_poller) {
            poll_once();
        } else {
            engine.num_idle++;
            weir__cpu_sleep_on(&engine.wake_idle, WEIR__NEVER);
            engine.num_idle--;
            engine.is_waking = false;
        }
    }
    weir__cpu_unlock();
    return NULL;
}

static bool add_worker(void) {
    worker *added = malloc(sizeof *added);
    if (!added || !weir__thread_start(&added->thread, "weir-cpu", work, NULL)) {
        free(added);
        return false;
    }
    added->next = engine.workers;
    engine.workers = added;
    return true;
}

void weir__cpu_wake_worker(void) {
    const bool needs_poller = engine.polled.first && !engine.has_poller;
    if (engine.is_waking || !(engine.ready.first || needs_poller))
        return;
    if (engine.num_idle > 0)
        pthread_cond_signal(&engine.wake_idle);
    /* If no thread can be started, the work waits for one of those that there are. */
    engine.is_waking = engine.num_idle > 0 || add_worker();
}

CUresult weir__cpu_start_engine(void) {
    while (engine.is_stopping)
        weir__cpu_await_change();
    if (engine.workers)
        return CUDA_SUCCESS;
    if (!add_worker())
        return CUDA_ERROR_OUT_OF_MEMORY;
    engine.is_waking = true;
    weir__cond_init(&engine.wake_idle);
    weir__cond_init(&engine.wake_poller);
    return CUDA_SUCCESS;
}

void weir__cpu_stop_engine(void) {
    engine.is_stopping = true;
    pthread_cond_broadcast(&engine.wake_idle);
    pthread_cond_broadcast(&engine.wake_poller);
    while (engine.workers) {
        worker *leaving = engine.workers;
        engine.workers = leaving->next;
        weir__cpu_unlock();
        pthread_join(leaving->thread, NULL);
        free(leaving);
        weir__cpu_lock();
    }
    weir__cpu_free_stacks();
    pthread_cond_destroy(&engine.wake_idle);
    pthread_cond_destroy(&engine.wake_poller);
    engine.is_stopping = false;
    weir__cpu_announce_change();
}

bool weir__cpu_is_engine_running(void) {
    return engine.workers && !engine.is_stopping;
}

void weir__cpu_start(cpu_node *node, CUcontext context) {
    node->run.context = context;
    node->run.stage = 0;
    node->run.next_block = 0;
    node->run.num_arrivals = node->run.num_ended = 0;
    weir__cpu_resume(node);
}

void weir__cpu_resume(cpu_node *node) {
    node->run.is_ready = true;
    weir__list_push(&engine.ready, &node->run.link);
    if (!is_stepping)
        weir__cpu_wake_worker();
}

void weir__cpu_withdraw(cpu_node *node) {
    if (node->run.is_ready)
        weir__list_remove(&engine.ready, &node->run.link);
    node->run.is_ready = false;
}

void weir__cpu_poll(cpu_node *node) {
    weir__list_push(&engine.polled, &node->run.link);
    engine.polled_since = weir__now();
    pthread_cond_signal(&engine.wake_poller);
}

bool weir__cpu_begin_work(cpu_node *node) {
    if (weir__cpu_is_dropped(node))
        return false;
    node->run.context->num_running++;
    weir__cpu_wake_worker();
    weir__cpu_unlock();
    return true;
}

void weir__cpu_end_work(cpu_node *node) {
    weir__cpu_lock();
    if (--node->run.context->num_running == 0 && weir__cpu_is_dropped(node))
        weir__cpu_announce_change();
}
