/* Host code in stream order: weir's steps against the driver's host functions. */
#include <stdatomic.h>

#include "bench.h"

enum { NUM_STREAMS = 8, JOBS_PER_STREAM = 10 };

typedef struct chain {
    size_t num_pairs;
    weir_graph_exec *exec;
    CUgraphExec raw_exec;
    atomic_size_t runs, raw_runs;
} chain;

static void count_run(void *runs) {
    atomic_fetch_add((atomic_size_t *)runs, 1);
}

static double chain_with_weir(void *state, bench_timer *timer) {
    chain *s = state;
    bench_start(timer);
    OK(weir_graph_launch(bench.stream, s->exec));
    OK(weir_stream_sync(bench.stream));
    return bench_stop(timer, s->num_pairs);
}

static double chain_with_driver(void *state, bench_timer *timer) {
    chain *s = state;
    bench_start(timer);
    CU(GraphLaunch, s->raw_exec, bench.raw);
    CU(StreamSynchronize, bench.raw);
    return bench_stop(timer, s->num_pairs);
}

/* The graph is a long chain of pairs, so that its one launch and one sync count for little. */
void bench_host_step(bench_result *result) {
    chain s = {.num_pairs = bench.is_small ? 10 : 200};
    WEIR_AUTO weir_kernel *tick = NULL;
    WEIR_AUTO weir_buffer *counter = NULL;
    CUfunction function;
    OK(weir_module_get_kernel(bench.module, "tick", &tick));
    OK(weir_kernel_get_native(tick, &function));
    OK(weir_buffer_create(bench.context, WEIR_BUFFER_OPTIONS(.size = 4), &counter));
    OK(weir_fill(bench.stream, weir_span_buffer(counter), "", 1));
    CUdeviceptr address = weir_buffer_get_address(counter);

    OK(weir_capture_begin(bench.stream, NULL));
    for (size_t i = 0; i < s.num_pairs; i++) {
        OK(weir_launch(bench.stream, tick, NULL, WEIR_ARGS(weir_arg_buffer(counter))));
        OK(weir_host_launch(bench.stream, count_run, &s.runs, 0));
    }
    s.exec = bench_end_capture(bench.stream);

    CU(StreamBeginCapture, bench.raw, CU_STREAM_CAPTURE_MODE_RELAXED);
    for (size_t i = 0; i < s.num_pairs; i++) {
        CU(LaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, bench.raw, (void *[]){&address}, NULL);
        CU(LaunchHostFunc, bench.raw, count_run, &s.raw_runs);
    }
    s.raw_exec = bench_raw_end_capture(bench.raw);

    bench_plan plan = {chain_with_weir, chain_with_driver, .state = &s, .num_rounds = 31};
    size_t num_pairs = bench_compare(&plan, result) * s.num_pairs;
    bench_expect_count(s.runs, num_pairs, "weir's steps");
    bench_expect_count(s.raw_runs, num_pairs, "the baseline's steps");
    CU(GraphExecDestroy, s.raw_exec);
    weir_release(s.exec);
    uint32_t ticks = 0;
    OK(weir_copy(bench.stream, weir_span_host(&ticks, sizeof ticks), weir_span_buffer(counter)));
    OK(weir_stream_sync(bench.stream));
    bench_expect_count(ticks, 2 * num_pairs, "the kernels of both sides");
}

typedef struct fan {
    weir_stream *streams[NUM_STREAMS];
    CUstream raw_streams[NUM_STREAMS];
    atomic_size_t runs, raw_runs;
} fan;

/* It spins: a sleep would overshoot by the timer's slack, and would need no core. */
static void run_job(void *runs) {
    double end = bench_now() + (bench.is_small ? 50e-6 : 1e-3);
    while (bench_now() < end)
        continue;
    count_run(runs);
}

static double fan_with_weir(void *state, bench_timer *timer) {
    fan *s = state;
    bench_start(timer);
    for (int job = 0; job < JOBS_PER_STREAM; job++)
        for (int i = 0; i < NUM_STREAMS; i++)
            OK(weir_host_launch(s->streams[i], run_job, &s->runs, 0));
    for (int i = 0; i < NUM_STREAMS; i++)
        OK(weir_stream_sync(s->streams[i]));
    return bench_stop(timer, 1);
}

static double fan_with_driver(void *state, bench_timer *timer) {
    fan *s = state;
    bench_start(timer);
    for (int job = 0; job < JOBS_PER_STREAM; job++)
        for (int i = 0; i < NUM_STREAMS; i++)
            CU(LaunchHostFunc, s->raw_streams[i], run_job, &s->raw_runs);
    for (int i = 0; i < NUM_STREAMS; i++)
        CU(StreamSynchronize, s->raw_streams[i]);
    return bench_stop(timer, 1);
}

void bench_host_parallel(bench_result *result) {
    fan s = {0};
    for (int i = 0; i < NUM_STREAMS; i++) {
        OK(weir_stream_create(bench.context, NULL, &s.streams[i]));
        s.raw_streams[i] = bench_raw_stream();
    }
    bench_plan plan = {fan_with_weir, fan_with_driver, .state = &s, .num_rounds = 9};
    size_t num_jobs = bench_compare(&plan, result) * NUM_STREAMS * JOBS_PER_STREAM;
    bench_expect_count(s.runs, num_jobs, "weir's jobs");
    bench_expect_count(s.raw_runs, num_jobs, "the baseline's jobs");
    for (int i = 0; i < NUM_STREAMS; i++) {
        weir_release(s.streams[i]);
        CU(StreamDestroy, s.raw_streams[i]);
    }
}
