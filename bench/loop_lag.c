/*
 * The longest single call, which is how long a loop would stand still. There are three phases, each
 * beside a long kernel of its own: new streams, new executables, and launches behind that kernel.
 * Each new stream and executable is used at once, so that no cost can hide in its first use.
 *
 * The driver's pools of streams and executables grow only once in a CUDA context, and growing waits
 * for running kernels. So each side gets a new context, and cannot grow the pools for the other.
 */
#include <stdio.h>

#include "bench.h"

enum { MAX_OBJECTS = 100, NUM_LAUNCHES = 5000, KERNEL_MS = 300 };
enum { STREAMS, EXECUTABLES, LAUNCHES, NUM_PHASES };

typedef struct lag {
    size_t num_objects, num_launches;
    bench_busy busy;
    weir_kernel *tick;
    weir_buffer *counter;
    bench_timer timer;
    double longest[NUM_PHASES];
} lag;

#define TIMED(s, phase, call)                                                                      \
    do {                                                                                           \
        const double start_ = bench_now();                                                         \
        call;                                                                                      \
        const double seconds_ = bench_now() - start_;                                              \
        if (seconds_ > (s)->longest[phase])                                                        \
            (s)->longest[phase] = seconds_;                                                        \
    } while (0)

static void tick_with_weir(const lag *s, weir_stream *stream) {
    OK(weir_launch(stream, s->tick, NULL, WEIR_ARGS(weir_arg_buffer(s->counter))));
}

static void end_phase(lag *s, size_t num_calls) {
    bench_stop(&s->timer, num_calls);
    OK(weir_context_sync(bench.context));
}

static void call_weir(lag *s) {
    weir_stream *streams[MAX_OBJECTS] = {0};
    weir_graph_exec *execs[MAX_OBJECTS] = {0};
    const size_t count = s->num_objects;
    WEIR_AUTO weir_graph *graph = NULL;
    OK(weir_capture_begin(bench.stream, NULL));
    tick_with_weir(s, bench.stream);
    OK(weir_capture_end(bench.stream, &graph));

    bench_busy_start(&s->busy);
    bench_start(&s->timer);
    for (size_t i = 0; i < count; i++) {
        TIMED(s, STREAMS, OK(weir_stream_create(bench.context, NULL, &streams[i])));
        TIMED(s, STREAMS, tick_with_weir(s, streams[i]));
    }
    end_phase(s, 2 * count);

    bench_busy_start(&s->busy);
    bench_start(&s->timer);
    for (size_t i = 0; i < count; i++) {
        TIMED(s, EXECUTABLES, OK(weir_graph_instantiate(graph, NULL, &execs[i])));
        TIMED(s, EXECUTABLES, OK(weir_graph_launch(streams[i], execs[i])));
    }
    end_phase(s, 2 * count);

    bench_busy_start(&s->busy);
    bench_start(&s->timer);
    for (size_t i = 0; i < s->num_launches; i++)
        TIMED(s, LAUNCHES, tick_with_weir(s, bench.stream));
    end_phase(s, s->num_launches);

    for (size_t i = 0; i < count; i++) {
        weir_release(execs[i]);
        weir_release(streams[i]);
    }
}

static void tick_with_driver(const lag *s, CUfunction tick, CUstream stream) {
    CUdeviceptr counter = weir_buffer_get_address(s->counter);
    CU(LaunchKernel, tick, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&counter}, NULL);
}

static void end_raw_phase(lag *s, size_t num_calls, const CUstream *streams, size_t num_streams) {
    bench_stop(&s->timer, num_calls);
    CU(StreamSynchronize, bench.raw);
    for (size_t i = 0; i < num_streams; i++)
        CU(StreamSynchronize, streams[i]);
}

static void call_driver(lag *s) {
    CUstream streams[MAX_OBJECTS] = {0};
    CUgraphExec execs[MAX_OBJECTS] = {0};
    const size_t count = s->num_objects;
    CUcontext native;
    CUfunction tick;
    CUgraph graph;
    OK(weir_context_get_native(bench.context, &native));
    OK(weir_kernel_get_native(s->tick, &tick));
    CU(CtxPushCurrent, native);
    bench.raw = bench_raw_stream();
    CU(StreamBeginCapture, bench.raw, CU_STREAM_CAPTURE_MODE_RELAXED);
    tick_with_driver(s, tick, bench.raw);
    CU(StreamEndCapture, bench.raw, &graph);

    bench_busy_start_raw(&s->busy);
    bench_start(&s->timer);
    for (size_t i = 0; i < count; i++) {
        TIMED(s, STREAMS, streams[i] = bench_raw_stream());
        TIMED(s, STREAMS, tick_with_driver(s, tick, streams[i]));
    }
    end_raw_phase(s, 2 * count, streams, count);

    bench_busy_start_raw(&s->busy);
    bench_start(&s->timer);
    for (size_t i = 0; i < count; i++) {
        TIMED(s, EXECUTABLES, CU(GraphInstantiateWithFlags, &execs[i], graph, 0));
        TIMED(s, EXECUTABLES, CU(GraphLaunch, execs[i], streams[i]));
    }
    end_raw_phase(s, 2 * count, streams, count);

    bench_busy_start_raw(&s->busy);
    bench_start(&s->timer);
    for (size_t i = 0; i < s->num_launches; i++)
        TIMED(s, LAUNCHES, tick_with_driver(s, tick, bench.raw));
    end_raw_phase(s, s->num_launches, streams, count);

    for (size_t i = 0; i < count; i++) {
        CU(GraphExecDestroy, execs[i]);
        CU(StreamDestroy, streams[i]);
    }
    CU(GraphDestroy, graph);
    CU(StreamDestroy, bench.raw);
    CU(CtxPopCurrent, &native);
}

static void open_side(lag *s) {
    *s = (lag){.num_objects = bench.is_small ? 16 : MAX_OBJECTS,
               .num_launches = bench.is_small ? 100 : NUM_LAUNCHES};
    bench_busy_open(&s->busy);
    if (!bench.is_small)
        s->busy.milliseconds = KERNEL_MS;
    OK(weir_module_get_kernel(bench.module, "tick", &s->tick));
    OK(weir_buffer_create(bench.context, WEIR_BUFFER_OPTIONS(.size = 4), &s->counter));
    OK(weir_fill(bench.stream, weir_span_buffer(s->counter), "", 1));
    OK(weir_stream_sync(bench.stream));
}

static void close_side(lag *s, const char *what) {
    uint32_t ticks = 0;
    OK(weir_copy(bench.stream, weir_span_host(&ticks, sizeof ticks), weir_span_buffer(s->counter)));
    OK(weir_stream_sync(bench.stream));
    bench_expect_count(ticks, 2 * s->num_objects + s->num_launches, what);
    weir_release(s->counter);
    weir_release(s->tick);
    bench_busy_close(&s->busy);
}

static bench_cost run_side(lag *s, void (*call)(lag *s), const weir_context_options *options,
                           const char *what) {
    const bench_fixture shared = bench;
    weir_device_info info = WEIR_OPTIONS_INIT(weir_device_info);
    bench_open(options, &info);
    bench_load_kernels();
    OK(weir_stream_create(bench.context, NULL, &bench.stream));
    open_side(s);
    call(s);
    close_side(s, what);
    weir_release(bench.stream);
    bench_close();
    bench = shared;

    bench_cost cost = {.cpu_seconds = s->timer.cpu_total / s->timer.num_operations};
    for (size_t phase = 0; phase < NUM_PHASES; phase++)
        if (s->longest[phase] > cost.seconds)
            cost.seconds = s->longest[phase];
    return cost;
}

/* A side takes over a second and has nothing to warm up, so this takes no turns. */
void bench_loop_lag(bench_result *result) {
    lag weir, raw;
    CUcontext native;
    weir_device_info info = WEIR_OPTIONS_INIT(weir_device_info);
    OK(weir_context_get_info(bench.context, &info));
    weir_context_options options = *WEIR_CONTEXT_OPTIONS(.device = info.device, .is_private = true);
    CU(CtxPopCurrent, &native);
    result->costs[BENCH_WEIR] = run_side(&weir, call_weir, &options, "weir's kernels");
    /* Here weir only sets the context up, and must leave the driver's pools as they come. */
    options.num_streams = options.num_executables = 1;
    result->costs[BENCH_BASELINE] = run_side(&raw, call_driver, &options, "the baseline's kernels");
    CU(CtxPushCurrent, native);
    snprintf(result->note, sizeof result->note,
             "streams, executables, launches: %.2f, %.2f, %.2f ms against %.1f, %.1f, %.1f",
             1e3 * weir.longest[STREAMS], 1e3 * weir.longest[EXECUTABLES],
             1e3 * weir.longest[LAUNCHES], 1e3 * raw.longest[STREAMS],
             1e3 * raw.longest[EXECUTABLES], 1e3 * raw.longest[LAUNCHES]);
}
