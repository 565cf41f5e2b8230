/*
 * A context: one device's driver context, and all that weir keeps for it. Any thread may use it.
 *
 * Lock order, outermost first. The device can wait for the threads that open gates
 * (executor/executor.h), so those take only locks below the line, and none of these is ever held
 * across a driver call.
 *
 *   the lock of core/process.c (at exit it tries work_lock, and then takes the schedule lock)
 *   exec->lock (one at a time)
 *   queue->lock (one at a time; a thread that holds this or a later lock may only try one)
 *   context->capture_lock
 *   graph->lock, event->lock, context->split_lock
 *   maintenance.work_lock
 *   queue->retire_lock, the lock of a driver executable (queue/driver_exec.c)
 *   pool.lock
 *   change_lock in memory/registration.c
 *   green->lock (one at a time)
 *   the lock of a raw graph (graph/raw.c)
 *   ---------------------------------------------------------------
 *   the lock of a graph's host nodes (only in the driver's host functions)
 *   the schedule lock (executor/schedule.h)
 *   context->lock (announce_loss() posts to mailboxes under it)
 *   cache.lock, table_lock in memory/registration.c
 *   leaves: handles_lock, mailbox->lock, executor->lock, a worker pool's, maintenance.lock, and
 * those of core/failure.c and interop/dlpack/deleter_thread.c
 *
 * One exception: the maintenance thread takes capture_lock under work_lock, to end an abandoned
 * capture. So a holder of capture_lock must not call weir__make_room().
 */
#ifndef WEIR_CORE_CONTEXT_H
#define WEIR_CORE_CONTEXT_H

#include <weir/context.h>

#include "base/text.h"
#include "core/cache.h"
#include "core/deferred.h"
#include "core/handle.h"
#include "core/symbol.h"
#include "driver/driver.h"
#include "executor/executor.h"

enum { WEIR__FAULT_BYTES = 336 };

typedef enum weir__origin { WEIR__PRIMARY, WEIR__PRIVATE, WEIR__WRAPPED } weir__origin;

/* What the driver's pool of executables holds, and is known to have room for. */
typedef struct weir__exec_room {
    unsigned num_contexts;
    uint64_t num_execs, max_execs;
    uint64_t num_nodes, max_nodes;
} weir__exec_room;

/* See memory/device_memory.h. */
typedef struct weir__memory_pool {
    CUmemoryPool native; /* NULL on a device without pools. This and `stream` are constant. */
    CUstream stream;
    pthread_mutex_t lock;    /* Guards the rest. Held across the driver's calls on the pool. */
    uint64_t reserved_bytes; /* As the driver counts them. */
    uint64_t used_bytes;
    uint64_t trimmed_for; /* The latest trim's `most_bytes`, or UINT64_MAX after a free. */
} weir__memory_pool;

typedef enum weir__shortage { WEIR__DEVICE_MEMORY, WEIR__PINNED_MEMORY } weir__shortage;

struct weir_context {
    weir__handle handle;

    /* All that a launch reads, kept together to touch few cache lines. */
    const weir__driver *cu; /* Constant. */
    _Atomic CUresult fault;
    atomic_uint num_gl_mappings; /* While nonzero, enqueues call `gl_hooks`. */
    /* Set while new memory is being zeroed: see queue/zeroing.h. Written under the schedule lock.
     */
    _Atomic(struct weir__zeroer *) zeroer;
    bool is_traced;         /* Constant, as is the next. */
    bool do_launches_block; /* $CUDA_LAUNCH_BLOCKING. */

    /* Constant after creation. */
    CUdevice device;
    CUcontext native;
    weir_device_info info;
    uint32_t attributes[CU_DEVICE_ATTRIBUTE_MAX];
    struct weir__device *shared;
    /* For the watchdog, and to take events out of captures. Never captured. */
    CUstream service;
    CUstream mapper; /* For mapping arrays, and nothing else, so that it is always idle. */
    CUmodule builtin;
    CUmodule condition_kernels; /* NULL if the driver has no conditionals. */
    weir__origin origin;
    weir_destroy_fn destroy; /* The owner's destructor, for a wrapped context. */
    void *destroy_data;
    /* Gates and fences are driver host functions, not stream memory operations. */
    bool is_gateless;
    bool needs_flush; /* Submitted work may not start until its stream is queried, as under WSL. */
    uint32_t queue_entries; /* What one of the driver's hardware queues holds. */
    /* See weir__make_room(). A pointer, because the code is in a higher layer. */
    bool (*reclaim)(weir_context *context, weir__shortage shortage, unsigned num_tries);
    /* Likewise: weir__print_in_flight(). */
    void (*print_in_flight)(weir_context *context, weir__text *text);

    uint64_t staging_limit_bytes;
    uint64_t device_limit_bytes;

    char fault_text[WEIR__FAULT_BYTES]; /* Written once, before `fault`. */
    /*
     * What keeps the context alive: each public handle, each driver graph that retains handles,
     * memory that is pinned in place, and one for all of `handle.references` together. Those are
     * counted apart, so that zero there means that the program has released the context itself.
     */
    _Atomic uint64_t num_holders;
    atomic_uint num_driver_graphs;
    atomic_uint num_due_deleters; /* DLPack deleters that are scheduled or running. */
    atomic_uint num_live_streams; /* Those that run work, and have not been released. */
    _Atomic uint64_t live_handles;
    _Atomic uint64_t internal_handles;
    _Atomic uint64_t device_bytes;      /* What the driver has given. */
    _Atomic uint64_t used_device_bytes; /* What buffers and arrays take of that. */
    _Atomic uint64_t pool_peers;        /* The other devices that can reach the pool, a bit each. */
    _Atomic uint64_t pinned_bytes;
    _Atomic uint64_t staged_bytes;
    _Atomic uint64_t unreported_failures;
    _Atomic uint64_t full_pauses;
    weir__list failures;          /* Guarded by the lock in core/failure.c. */
    weir__list due_registrations; /* Guarded by `table_lock` in memory/registration.c. */

    /* Guarded by the schedule lock. */
    weir__exec_room *exec_room; /* Its own, or that of the primary context, which others share. */
    weir__exec_room own_exec_room;
    weir__link device_link; /* In `shared->contexts`. */
    weir__list channel_sets;
    weir__list active_queues; /* Those with work, or with handles to release. Retained. */
    weir__list retiring_queues;
    weir__list staging_waiters;
    unsigned num_borrowed_rings;
    unsigned num_batches;       /* Open or in flight. */
    weir__list spare_events[2]; /* For records: those without timing, and those with. */

    /*
     * Held to begin or end a capture of weir's, and for the whole of a call that touches one of its
     * streams or events. Otherwise the capture could end just after a fork was found to be in it.
     * NVIDIA's driver needs it too: it crashes if a capture ends during a query of one of its
     * streams, or during a new record of one of its events. One event can pass from capture to
     * capture, so they share a lock. No holder waits for room in a stream.
     */
    pthread_mutex_t capture_lock;

    pthread_mutex_t handles_lock;
    weir__list handles; /* The public ones that are live, oldest first. */

    pthread_mutex_t split_lock;
    _Atomic(struct weir__green *) greens; /* A list that only grows, under `split_lock`. */

    /* Retained from the first use of OpenGL until teardown starts. */
    _Atomic(struct weir__enqueue_hooks *) gl_hooks;

    _Atomic uintptr_t bound_addresses[256]; /* By their hash: see weir__check_bound_span(). */

    weir__memory_pool pool;
    weir__cache cache;
    weir__executor executor;
    weir__maintenance maintenance;

    pthread_mutex_t lock; /* Guards this group. */
    weir__list captures;
    weir__list loops;
    weir__list abandoned_loops;
    weir__list word_blocks;
    weir__words *spare_words;
    weir__list tile_blocks;
    weir__list quiet_jobs[2]; /* Those that nobody waits for, and those that are awaited. */
    weir__symbol_ids symbol_ids;

    weir__link process_link; /* Guarded by the process's lock. */
    char label[];
};

/* One of the device attributes that context/create.c lists, or 0 if the driver has none. */
static inline uint32_t weir__attribute(const weir_context *context, CUdevice_attribute attribute) {
    return context->attributes[attribute];
}

/*
 * After an allocation, inside a scope: if it ran out of memory, gives back what has been released,
 * and says to try again. `*num_tries` starts at zero. Only the last try waits for the device, and
 * only if that can free such memory.
 */
static inline bool weir__make_room(weir_context *context, weir_status status,
                                   weir__shortage shortage, unsigned *num_tries) {
    return status == WEIR_ERR_OUT_OF_MEMORY && context->reclaim(context, shortage, (*num_tries)++);
}

#endif
