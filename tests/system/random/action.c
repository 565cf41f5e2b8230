#include "system/random/action.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_ROWS = 32 };

static const action *const tables[] = {blit_actions,         counted_actions, graph_actions,
                                       late_actions,         memory_actions,  native_actions,
                                       notification_actions, program_actions, script_actions,
                                       step_actions,         stream_actions};

/*
 * A race needs two calls on one handle at one moment, which an even mix of all actions seldom
 * gives. So the threads go through these sets together, and mostly draw handles of the current one.
 */
static const unsigned focuses[] = {
    ANY_KIND,
    CAPTURABLE_STREAM,
    ANY_KIND,
    EAGER_STREAM | EAGER_EVENT | COUNTED_EXEC,
    CAPTURABLE_STREAM | EVENT,
    ANY_KIND,
    EAGER_STREAM | BUILDER | EDITOR | GRAPH | EXEC,
    CAPTURABLE_STREAM | EVENT | GRAPH | EXEC,
};
static atomic_uint num_started;

/* Each caller counts for itself, and the main thread reads between rounds. */
typedef struct tally {
    uint64_t num_run;
    uint64_t num_succeeded;
} tally;
static tally tallies[COUNT(tables)][MAX_ROWS][NUM_CALLERS];

#define FOR_EACH_ROW(table, row)                                                                   \
    for (size_t table = 0; table < COUNT(tables); table++)                                         \
        for (size_t row = 0; tables[table][row].name; row++)

uint32_t pick(caller *self, uint32_t limit) {
    return test_random(&self->seed) % limit;
}

bool one_in(caller *self, uint32_t odds) {
    return pick(self, odds) == 0;
}

bool may_fail(caller *self, uint32_t odds) {
    return common.has_failures && one_in(self, odds);
}

weir_loop *pick_loop(caller *self) {
    return common.loops[pick(self, COUNT(common.loops))];
}

weir_status share(caller *self, shared item) {
    table_put(&self->seed, item);
    return WEIR_OK;
}

run_rule eager_rule(void) {
    return common.has_failures ? RUNS_AT_MOST : RUNS_EXACTLY;
}

entry *expect_run(caller *self, const shared *stream) {
    entry *work =
        ledger_add(self->action->name, stream->kind == EAGER_STREAM ? eager_rule() : RUNS_UNKNOWN);
    work->expected_runs = 1;
    return work;
}

entry *expect_callback(caller *self) {
    entry *callback = ledger_add(self->action->name, RUNS_EXACTLY);
    callback->has_callback = true;
    return callback;
}

/*
 * A stream may be full, or hold more than can go to the device for a native handle. A fork's
 * capture may have been abandoned. The node that a builder follows may have been destroyed. So may
 * an editor's, which also takes only its own kind of work.
 */
static unsigned refusals_of(handle_kind kind) {
    switch (kind) {
    case EAGER_STREAM: return MAY(BUSY);
    case CAPTURABLE_STREAM: return MAY(BUSY) | MAY(CAPTURE);
    case BUILDER:
    case EDITOR: return MAY(INVALID_ARGUMENT);
    default: return 0;
    }
}

void action_check_status(const caller *self, weir_status status) {
    const action *row = self->action;
    const shared *drawn = self->drawn;
    if (status == WEIR_OK)
        return;
    unsigned allowed = row->may_return | refusals_of(drawn[0].kind) | refusals_of(drawn[1].kind);
    if (!common.has_failures)
        allowed &= ~STEP_FAILURES;
    if (!(allowed & 1u << status) || is_from_driver(weir_last_error()))
        die("%s: %s: %s", row->name, weir_status_name(status), weir_last_error());
}

static void run_row(caller *self, const action *row, unsigned focus, tally *counts) {
    shared *drawn = self->drawn;
    bool has_all = true;
    self->action = row;
    watchdog_enter(self->index, row->name);
    for (size_t i = 0; i < COUNT(self->drawn); i++) {
        drawn[i] = row->needs[i] ? table_get(&self->seed, row->needs[i] & focus) : (shared){0};
        has_all &= !row->needs[i] || drawn[i].handle != NULL;
    }
    weir_status status = has_all ? row->run(self) : SKIPPED;
    if (status != SKIPPED) {
        action_check_status(self, status);
        counts->num_run++;
        counts->num_succeeded += status == WEIR_OK;
    }
    for (size_t i = 0; i < COUNT(self->drawn); i++)
        shared_release(&drawn[i]);
}

/* Some actions stay outside the focus, as those that create handles must go on. */
static unsigned pick_focus(caller *self) {
    const size_t actions_per_focus = (size_t)NUM_CALLERS * ACTIONS_PER_CALLER / COUNT(focuses);
    unsigned position = atomic_fetch_add_explicit(&num_started, 1, memory_order_relaxed);
    return one_in(self, 16) ? ANY_KIND : focuses[position / actions_per_focus % COUNT(focuses)];
}

static uint32_t weight_in(const action *row, unsigned focus) {
    bool is_in_focus = row->needs[0] & focus && (!row->needs[1] || row->needs[1] & focus);
    return focus == ANY_KIND || is_in_focus ? row->weight : 0;
}

void action_run_random(caller *self) {
    const unsigned focus = pick_focus(self);
    uint32_t total = 0;
    FOR_EACH_ROW(table, row) {
        REQUIRE(row < MAX_ROWS);
        total += weight_in(&tables[table][row], focus);
    }
    REQUIRE(total > 0);
    uint32_t rest = pick(self, total);
    FOR_EACH_ROW(table, row) {
        const uint32_t weight = weight_in(&tables[table][row], focus);
        if (rest < weight) {
            run_row(self, &tables[table][row], focus, &tallies[table][row][self->index]);
            return;
        }
        rest -= weight;
    }
}

static void add_up(tally *sum, const tally *of_callers) {
    for (size_t i = 0; i < NUM_CALLERS; i++) {
        sum->num_run += of_callers[i].num_run;
        sum->num_succeeded += of_callers[i].num_succeeded;
    }
}

const char *action_find_unproven(void) {
    FOR_EACH_ROW(table, row) {
        tally sum = {0};
        add_up(&sum, tallies[table][row]);
        if (sum.num_succeeded == 0)
            return tables[table][row].name;
    }
    return NULL;
}

static void print_tally(const tally *sum, const char *name) {
    printf("%10" PRIu64 " of %10" PRIu64 " succeeded: %s\n", sum->num_succeeded, sum->num_run,
           name);
}

void action_print_totals(bool is_detailed) {
    tally all = {0};
    FOR_EACH_ROW(table, row) {
        tally sum = {0};
        add_up(&sum, tallies[table][row]);
        add_up(&all, tallies[table][row]);
        if (is_detailed)
            print_tally(&sum, tables[table][row].name);
    }
    print_tally(&all, "all actions");
}
