/*
 * What the threads do. To cover a new call, write a function and add a row to the table at the end
 * of the file that suits it. A new table also needs a line here, and one in action.c.
 */
#ifndef WEIR_TESTS_RANDOM_ACTION_H
#define WEIR_TESTS_RANDOM_ACTION_H

#include "support/support.h"
#include "system/random/ledger.h"
#include "system/random/table.h"
#include "system/random/watchdog.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Returns the status of a call that fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        weir_status status_ = (call);                                                              \
        if (status_ != WEIR_OK)                                                                    \
            return status_;                                                                        \
    } while (0)

/* What an action returns when the handles that it drew do not suit it. */
#define SKIPPED ((weir_status)31)

/* Sets of statuses. */
#define MAY(name) (1u << WEIR_ERR_##name)
#define MAY_SUCCEED (1u << WEIR_OK)
#define STEP_FAILURES (MAY(STEP_FAILED) | MAY(TIMEOUT) | MAY(CANCELLED))

/* One thread that makes random calls. */
typedef struct caller {
    unsigned index;
    uint64_t seed;
    const struct action *action; /* The one that it is in. */
    shared drawn[2];             /* The handles that the action asked for. */
    weir_stream *own[2];         /* No other thread sees these. */
} caller;

typedef struct action {
    const char *name;
    uint32_t weight; /* How often it is drawn, against all other rows. */
    weir_status (*run)(caller *self);
    unsigned needs[2]; /* For each handle that it takes, the kinds to draw from. */
    /*
     * The statuses that it may return besides WEIR_OK. Each stream that it takes adds those with
     * which that kind can refuse any operation: see action.c. Any other fails the test, and so do
     * STEP_FAILURES in a round without failures.
     */
    unsigned may_return;
} action;

/* Each ends with an empty row. */
extern const action blit_actions[], counted_actions[], graph_actions[], late_actions[],
    memory_actions[], native_actions[], notification_actions[], program_actions[], script_actions[],
    step_actions[], stream_actions[];

void action_run_random(caller *self);

/* Dies if the caller's action may not return `status`. Only on the thread that got it. */
void action_check_status(const caller *self, weir_status status);

/* The name of an action that has not yet succeeded in any round, or NULL. */
const char *action_find_unproven(void);
void action_print_totals(bool is_detailed);

/* A number below `limit`. */
uint32_t pick(caller *self, uint32_t limit);
bool one_in(caller *self, uint32_t odds);

/* one_in() for whether work on shared handles fails, which in some rounds it never does. */
bool may_fail(caller *self, uint32_t odds);

weir_loop *pick_loop(caller *self);

/* Puts `item` in the table. */
weir_status share(caller *self, shared item);

/* What is known of the work that a shared eager stream accepts. */
run_rule eager_rule(void);

/* An entry for work that runs once in its turn, and any number of times if `stream` records it. */
entry *expect_run(caller *self, const shared *stream);

/* An entry for a callback alone. */
entry *expect_callback(caller *self);

/* Adds a kernel or a worker step to a stream. Its entry comes through `out`. In steps.c. */
weir_status steps_add_counted(caller *self, const shared *stream, entry **out);

/*
 * After a wait that succeeded: checks that such work has ended, and that a step's destructor has
 * run if `is_destroyed`. Another thread may have ended its request, so it may have been skipped.
 */
void steps_check_ended(entry *work, bool is_destroyed);

/* Inside a native function. In native.c. */
void native_launch_kernel(CUstream stream, CUfunction function, uint32_t num_threads, void **args);

#endif
