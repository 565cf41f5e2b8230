/*
 * What a change of one node costs in a large executable. Both sides are weir: the baseline has a
 * hundredth of the nodes.
 */
#include <stdio.h>

#include "bench.h"

enum { MANY_NODES = 10000, FEW_NODES = MANY_NODES / 100, NUM_CHANGES = 32 };

/* A chain of kernels that count in the first word of `counters`. */
typedef struct chain {
    size_t count;
    weir_graph_exec *exec;
    weir_node *nodes[NUM_CHANGES]; /* Spread along it. */
} chain;

typedef struct changes {
    double (*round)(const struct changes *s, const chain *c, bench_timer *timer);
    weir_kernel *tick;
    weir_buffer *counters; /* Pinned. */
    chain many, few;
} changes;

static weir_arg counter_arg(const changes *s, size_t index) {
    return weir_arg_buffer_at(s->counters, index * sizeof(uint32_t));
}

static void expect_ticks(const changes *s, size_t first, size_t second) {
    uint32_t *ticks = weir_buffer_get_host(s->counters);
    OK(weir_stream_sync(bench.stream));
    bench_expect_count(ticks[0], first, "the kernels that ran as they were recorded");
    bench_expect_count(ticks[1], second, "the kernels that ran as they were changed");
    ticks[0] = ticks[1] = 0;
}

static void open_chain(const changes *s, chain *c) {
    const size_t spacing = c->count / NUM_CHANGES;
    OK(weir_capture_begin(bench.stream, NULL));
    for (size_t i = 0; i < c->count; i++) {
        OK(weir_launch(bench.stream, s->tick, NULL, WEIR_ARGS(counter_arg(s, 0))));
        if (i % spacing == 0 && i / spacing < NUM_CHANGES)
            OK(weir_stream_get_last_node(bench.stream, &c->nodes[i / spacing]));
    }
    c->exec = bench_end_capture(bench.stream);
    OK(weir_graph_launch(bench.stream, c->exec));
    expect_ticks(s, c->count, 0);
}

static void close_chain(chain *c) {
    for (size_t i = 0; i < NUM_CHANGES; i++)
        weir_release(c->nodes[i]);
    weir_release(c->exec);
}

static double launch_bound(const changes *s, const chain *c, bench_timer *timer) {
    /* The median leaves out the calls that the CPU device holds up while it starts a launch. */
    double seconds[NUM_CHANGES];
    for (size_t i = 0; i < NUM_CHANGES; i++) {
        bench_start(timer);
        OK(weir_graph_launch_with(bench.stream, c->exec,
                                  WEIR_BINDINGS(weir_bind_arg(c->nodes[i], 0, counter_arg(s, 1)))));
        seconds[i] = bench_stop(timer, 1);
    }
    expect_ticks(s, NUM_CHANGES * (c->count - 1), NUM_CHANGES);
    return bench_median(seconds, NUM_CHANGES);
}

static double launch_unbound(const changes *s, const chain *c) {
    double seconds[NUM_CHANGES];
    /* The first launch after a bound one has that binding to undo. */
    OK(weir_graph_launch(bench.stream, c->exec));
    expect_ticks(s, c->count, 0);
    for (size_t i = 0; i < NUM_CHANGES; i++) {
        const double start = bench_now();
        OK(weir_graph_launch(bench.stream, c->exec));
        seconds[i] = bench_now() - start;
    }
    expect_ticks(s, NUM_CHANGES * c->count, 0);
    return bench_median(seconds, NUM_CHANGES);
}

static void set_all_enabled(const chain *c, bool is_enabled) {
    for (size_t i = 0; i < NUM_CHANGES; i++)
        OK(weir_graph_exec_set_enabled(c->exec, c->nodes[i], is_enabled));
}

static double disable(const changes *s, const chain *c, bench_timer *timer) {
    set_all_enabled(c, true);
    bench_start(timer);
    set_all_enabled(c, false);
    const double seconds = bench_stop(timer, NUM_CHANGES);
    OK(weir_graph_launch(bench.stream, c->exec));
    expect_ticks(s, c->count - NUM_CHANGES, 0);
    return seconds;
}

static void edit_all(const changes *s, const chain *c, size_t counter) {
    for (size_t i = 0; i < NUM_CHANGES; i++) {
        WEIR_AUTO weir_stream *editor = NULL;
        OK(weir_graph_exec_edit_node(c->exec, c->nodes[i], &editor));
        OK(weir_launch(editor, s->tick, NULL, WEIR_ARGS(counter_arg(s, counter))));
    }
}

static double edit(const changes *s, const chain *c, bench_timer *timer) {
    edit_all(s, c, 0);
    bench_start(timer);
    edit_all(s, c, 1);
    const double seconds = bench_stop(timer, NUM_CHANGES);
    OK(weir_graph_launch(bench.stream, c->exec));
    expect_ticks(s, c->count - NUM_CHANGES, NUM_CHANGES);
    return seconds;
}

static double with_many(void *state, bench_timer *timer) {
    const changes *s = state;
    return s->round(s, &s->many, timer);
}

static double with_few(void *state, bench_timer *timer) {
    const changes *s = state;
    return s->round(s, &s->few, timer);
}

static void compare(double (*round)(const changes *, const chain *, bench_timer *),
                    bench_result *result) {
    changes s = {round, .many.count = MANY_NODES, .few.count = FEW_NODES};
    OK(weir_module_get_kernel(bench.module, "tick", &s.tick));
    OK(weir_buffer_create(bench.context,
                          WEIR_BUFFER_OPTIONS(.size = 2 * sizeof(uint32_t), .is_pinned = true),
                          &s.counters));
    OK(weir_fill(bench.stream, weir_span_buffer(s.counters), &(uint8_t){0}, 1));
    open_chain(&s, &s.many);
    open_chain(&s, &s.few);
    bench_compare(&(bench_plan){with_many, with_few, .state = &s, .num_rounds = 7}, result);
    if (round == launch_bound) {
        const double many = launch_unbound(&s, &s.many);
        snprintf(result->note, sizeof result->note, "with no binding: %.2f us and %.2f us",
                 many * 1e6, launch_unbound(&s, &s.few) * 1e6);
    }
    close_chain(&s.many);
    close_chain(&s.few);
    weir_release(s.counters);
    weir_release(s.tick);
}

void bench_graph_bind(bench_result *result) {
    compare(launch_bound, result);
}

void bench_graph_disable(bench_result *result) {
    compare(disable, result);
}

void bench_graph_edit(bench_result *result) {
    compare(edit, result);
}
