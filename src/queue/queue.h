/*
 * A queue is the host's side of a stream, or of one branch of a graph launch.
 *
 * The driver gets only work that can run to its end. While nothing in a queue waits for the host,
 * an operation goes straight into a batch (queue/batch.h). Otherwise the queue *holds* it, as a
 * command. Two cursors move through the commands, in order:
 *
 * - The *head* is the host's. It runs steps, decides what a failure skips, and resolves records and
 *   waiters. Any thread moves it, under the schedule lock, and never calls the driver for that.
 * - The *cursor* is the first command that the driver has not got. One thread at a time submits it,
 *   once it is the head. Only when other code has to order itself against the work is the cursor
 *   *forced* ahead of the head, and then the device waits for the host at gates (queue/gate.h).
 *
 *   commands --head--> trailing --the device passes its point--> finished --retire--> released
 *                 \--> parked --/
 *
 * A step that has timed out or was cancelled can still write, until its token is completed. It is
 * then *parked*, and so is what the head skips behind it. That lets its request's waiter end on
 * time, while owners, cleanup steps and later requests wait.
 *
 * The schedule lock guards everything here, unless a field says otherwise.
 */
#ifndef WEIR_QUEUE_QUEUE_H
#define WEIR_QUEUE_QUEUE_H

#include "core/failure.h"
#include "executor/mailbox.h"
#include "queue/channel.h"

typedef struct weir__command weir__command;

/* What the head does with a command. */
typedef enum weir__verdict { WEIR__STAY, WEIR__PASS, WEIR__PARK } weir__verdict;

/* All are called under the schedule lock. Only `advance` is required. */
typedef struct weir__command_class {
    weir__class base;
    /* At the head, whenever something may have changed. It sets `is_begun` to be submitted. */
    weir__verdict (*advance)(weir__command *command);
    /* Once, as the head moves on. */
    void (*pass)(weir__command *command);
    /* When it is first among the parked. True lets it go. */
    bool (*unpark)(weir__command *command);
    /* Once the device has passed its point. */
    void (*complete)(weir__command *command);

    /* At the cursor: whether `submit` has anything to do now. */
    bool (*can_submit)(weir__command *command, bool is_forced);
    /*
     * Does some of that, and sets `is_submitted` when the device needs nothing more. It may let go
     * of the lock, and the command stays meanwhile. WEIR_ERR_BUSY from a queue that has joined a
     * wait list means later. Any other error fails the command.
     */
    weir_status (*submit)(weir__command *command, bool is_forced);

    /* At the head, or first among the parked: says what it waits for. False means the device. */
    bool (*describe)(const weir__command *command, weir__text *text);

    bool is_device_op; /* No gate and no wait is lost if its `submit` fails. */
    bool is_marker;    /* It is no work, so a cancel leaves it alone. */
    bool is_waiter;    /* It uses no memory, so it is never parked. */
} weir__command_class;

/* The start of a handle, or of a waiter on a thread's stack. */
struct weir__command {
    weir__handle handle;
    const weir__command_class *cls;
    weir__queue *queue; /* It is active until the command has completed. */
    weir__link link;
    uint64_t serial; /* Its place among all of the process's commands. Zero before it has one. */
    uint64_t since;  /* When it was enqueued. */
    /* Once it is submitted or passed: the end of its device work, or of the work before it. */
    weir__point point;
    weir__gate gate;        /* The last one that the device waits at for it. */
    weir__link gated_link;  /* In the device's `gated`, from then until it passes. */
    weir__failure *failure; /* Its own. In a record or a waiter that has passed: what it carries. */
    void *owner;            /* Retained: what keeps its operation and its handles alive. */
    weir__command *awaited; /* Retained: the record that a wait waits for. */
    weir__mailbox *mailbox; /* Referenced: the loop that a step needs. */
    uint32_t num_entries;   /* What it takes in the driver's queue, if it is forced. */
    bool is_counted;        /* It ends an operation that counts against the queue's limit. */
    bool is_cleanup;        /* It runs after a failure too. */
    bool is_unhurried; /* Nothing waits for its end, so the maintenance thread may find that. */
    bool is_internal;  /* It waits within its own launch, so a cancel leaves it alone. */
    bool is_join;      /* It is that, and waits for the end of a branch. */
    bool may_block;    /* Its `submit` calls the program. */
    bool is_begun;
    bool is_submitted;
    bool is_passed;
    bool is_parked;
};

/* The latest ends of failed requests that some work comes after: waiters' serials, then zeroes. */
typedef struct weir__ends {
    uint64_t serials[8];
} weir__ends;

/* A thread that moves a queue along itself, which spares it the hand-overs to other threads. */
typedef struct weir__helper {
    atomic_bool is_done;
    bool is_worker; /* It can run the queue's next worker step, which then goes in `step`. */
    weir__command *step;
} weir__helper;

/* An internal handle. What a launch touches comes first. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by their purpose. */
struct weir__queue {
    weir__handle handle;
    /*
     * Held for the whole of a call on the stream, which orders the calls. While the queue is not
     * held, it also gives its holder the open batch. Otherwise `is_submitting` does.
     */
    pthread_mutex_t lock;
    atomic_bool is_held; /* Set only under both locks. */
    bool is_exposed;     /* Other code has the driver stream. Written under both locks. */
    bool was_captured;   /* It may be in a capture. Guarded by `lock`. */
    atomic_bool is_seal_due;
    uint32_t max_pending; /* Constant. */
    weir__batch *open;    /* Written under the schedule lock, by the thread that has it. */
    _Atomic(weir__channel *) channel;
    weir__channel_set *set;        /* Constant: where it borrows its channels. */
    _Atomic uint64_t num_accepted; /* Operations. Written under `lock`. */
    _Atomic uint64_t num_completed;

    weir__list commands;
    weir__command *cursor;
    weir__list parked;
    weir__list trailing;
    uint64_t last_hurried; /* The highest serial that has passed the head and is not unhurried. */
    weir__list finished;
    weir__list passed_batches;
    weir__point last;     /* The end of all that the driver has got. */
    unsigned num_batches; /* Open or in flight. */
    uint64_t forced;      /* The serial up to which the cursor is forced. */
    weir__task advance;
    weir__timer next_slice; /* Set while it has more to move than one `advance` may. */

    weir__failure *failure;   /* While it is set, work is skipped. */
    uint64_t failed_at;       /* The serial of the command that last added to it. */
    weir__failure *result;    /* The first failures of the present request. */
    bool is_failure_recorded; /* A record has taken it since work was last skipped. */
    weir__ends ends;
    uint64_t parked_since;
    uint64_t patience_ns; /* How long a later request waits for the parked. Zero: for ever. */
    weir__timer deadline;

    bool is_submitting;
    weir__command *submitting;
    weir__list *wait_list; /* Where it waits for a channel, room, staging or the end of a pause. */
    weir__link wait_link;
    weir__job job;
    weir__pool *pool; /* The one that has `job`, or NULL. */
    unsigned num_helpers;
    weir__helper *worker;
    atomic_bool wants_help;
    weir__copy *copy;        /* The head's, if a helper should take pieces of it. */
    pthread_cond_t *flushed; /* Of the thread that waits for the cursor to reach the end. */
    weir__list room_waiters;

    struct weir__ring *ring;       /* Its own, or NULL. Constant. */
    struct weir__ring *gated_ring; /* What its forced copies share. */
    weir__user_data *wrap_owner;
    atomic_bool is_closed; /* Its stream has been released. */
    unsigned num_pins;
    bool is_active;
    bool is_retiring;
    weir__link active_link;
    weir__link retiring_link;
    /*
     * Held while retiring, so that a sync cannot return while another thread is still running its
     * work's destructors.
     */
    pthread_mutex_t retire_lock;

    /* For queue/deadlock.c. */
    uint64_t walk;
    uint64_t walk_until;
    weir__link *walk_next;
    weir__queue *walk_stack;
    bool is_walk_due;

    /* For stream/, under `lock`. The context's capture lock guards `member`. */
    uint64_t zeroed;    /* The latest zeroing that it comes after. */
    bool is_handed_out; /* It stays exposed when it leaves a capture. */
    CUstream captured;  /* The driver stream that is in the capture. */
    cuuint64_t capture_id;
    struct weir__recorder *own_capture; /* The capture that began on it. */
    struct weir__member *member;
    struct weir__host_runner *host_nodes; /* Retained: runs those that it put into a capture. */
    cuuint64_t host_nodes_capture_id;
};

static inline uint64_t weir__queue_count_pending(const weir__queue *queue) {
    const uint64_t completed = queue->num_completed;
    return queue->num_accepted - completed;
}

static inline uint32_t weir__queue_limit(const weir__queue *queue) {
    return queue->max_pending ? queue->max_pending : WEIR_MAX_PENDING;
}

/* These need no lock. */

/* `label` may be NULL. */
weir_status weir__queue_create(weir__channel_set *set, const char *label, weir__queue **out);

/* No more work will come. Once what it has has ended, it lets go of all that it holds. */
void weir__queue_close(weir__queue *queue);

/*
 * For a caller that has the queue but not its stream: keeps it as it is, should the stream be
 * released. False if that has happened already.
 */
bool weir__queue_pin(weir__queue *queue);
void weir__queue_unpin(weir__queue *queue);

/* Releases what finished work retained. Says whether there was any. The caller holds a reference.
 */
bool weir__queue_retire(weir__queue *queue);

/* A command for `queue`, of `size` bytes, or NULL with the thread's error set. */
void *weir__command_new(weir__queue *queue, const weir__command_class *cls, size_t size);

/* The `finalize` of a command's class, or the end of it. */
void weir__command_finalize(void *handle);

/* The rest need the schedule lock. */

/* The serial of the process's newest command. */
uint64_t weir__last_serial(void);

/* Takes over a reference to the command. */
void weir__queue_push(weir__command *command, uint64_t now);

/* Has the queue look at its commands again, before the lock is let go. */
static inline void weir__wake(weir__queue *queue) {
    weir__defer(&queue->advance);
}

static inline void weir__activate(weir__queue *queue) {
    if (queue->is_active)
        return;
    queue->is_active = true;
    weir_retain(queue);
    weir__list_push(&queue->handle.context->active_queues, &queue->active_link);
}

/* Nothing more is submitted until weir__unblock(). Gives the status for `submit` to return. */
static inline weir_status weir__block(weir__queue *queue, weir__list *list) {
    queue->wait_list = list;
    weir__list_push(list, &queue->wait_link);
    return WEIR_ERR_BUSY;
}

static inline void weir__unblock(weir__queue *queue) {
    if (queue->wait_list)
        weir__list_remove(queue->wait_list, &queue->wait_link);
    queue->wait_list = NULL;
    weir__wake(queue);
}

/* Gives the queue, or NULL if none was waiting. */
static inline weir__queue *weir__unblock_first(weir__list *list) {
    weir__queue *queue = WEIR__ITEM(list->first, weir__queue, wait_link);
    if (queue)
        weir__unblock(queue);
    return queue;
}

/* Forces the cursor past the command with that serial. */
static inline void weir__force(weir__queue *queue, uint64_t serial) {
    if (serial > queue->forced) {
        queue->forced = serial;
        weir__unblock(queue);
    }
    weir__wake(queue);
}

/* Fails the request that `command` is in. NULL does nothing. */
void weir__fail_request(weir__command *command, weir__failure *failure);

/* Notes that the queue comes after those ends, where their requests' failures stop. */
void weir__follow_ends(weir__queue *queue, const weir__ends *ends);

/* For `advance`: whether work may begin, must be skipped, or has to wait for what is parked. */
typedef enum weir__turn { WEIR__GO, WEIR__SKIP, WEIR__NOT_YET } weir__turn;
weir__turn weir__take_turn(weir__command *command);

/* The end of the device work before a command that has none of its own. */
static inline weir__point weir__point_before(const weir__command *command) {
    return command->is_submitted || command->is_passed ? command->point : command->queue->last;
}

/* Whether the device has passed the point. If not, the queue is woken when it has. */
bool weir__await_point(weir__queue *queue, weir__point point);

/* With the schedule lock. Whether commands trail, and none is worth the watcher's CPU time. */
static inline bool weir__is_unhurried(const weir__queue *queue) {
    const weir__command *first = WEIR__ITEM(queue->trailing.first, weir__command, link);
    return first && first->serial > queue->last_hurried && !queue->parked.first;
}

/*
 * Submits and polls on this thread, which must be one that may wait for the driver. Returns when
 * the helper is done, or nothing has happened for `spin_ns`.
 */
void weir__queue_help(weir__queue *queue, weir__helper *helper, uint64_t spin_ns);

/* In `room_waiters`. It is taken off and fired once at most half of the limit is pending. */
typedef struct weir__room_waiter {
    void (*fire)(struct weir__room_waiter *waiter);
    weir__link link;
} weir__room_waiter;

#endif
