/*
 * What it costs the caller to run one graph on each request's own memory. A round launches a few
 * frames back to back, and waits for them outside the timed part. weir's frames are malloc memory.
 * The baseline's are pinned, as the driver's graphs need, and pinning them is not timed.
 */
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"
#include "warp.h"

enum { NUM_FRAMES = 4, BLOCK_X = 32, BLOCK_Y = 8 };

typedef struct frame {
    uint32_t *in, *out;
} frame;

typedef struct rebind {
    warp_plan plan;
    size_t size; /* Of a source, and of a result. */
    frame frames[NUM_FRAMES], raw_frames[NUM_FRAMES];
    warp_graph graph;
    /* The baseline's. */
    weir_kernel *kernel;
    weir_texture *texture;
    CUfunction function;
    CUarray source;
    CUtexObject raw_texture;
    CUdeviceptr result;
    CUgraphExec exec;
    size_t num_tries, num_refusals;
} rebind;

static double rebind_with_weir(void *state, bench_timer *timer) {
    rebind *s = state;
    bench_start(timer);
    for (const frame *f = s->frames; f < s->frames + NUM_FRAMES; f++)
        OK(warp_launch(bench.stream, &s->graph, weir_span_host(f->in, s->size),
                       weir_span_host(f->out, s->size)));
    double seconds = bench_stop(timer, NUM_FRAMES);
    OK(weir_stream_sync(bench.stream));
    return seconds;
}

static CUgraph capture_raw(rebind *s, const frame *f) {
    const uint32_t width = s->plan.map.width, height = s->plan.map.height;
    void *args[] = {&s->raw_texture, &s->result, &s->plan.map};
    CUgraph graph;
    CU(StreamBeginCapture, bench.raw, CU_STREAM_CAPTURE_MODE_RELAXED);
    bench_raw_upload(bench.raw, s->source, f->in, width, height);
    CU(LaunchKernel, s->function, (width + BLOCK_X - 1) / BLOCK_X, (height + BLOCK_Y - 1) / BLOCK_Y,
       1, BLOCK_X, BLOCK_Y, 1, 0, bench.raw, args, NULL);
    CU(MemcpyAsync, (uintptr_t)f->out, s->result, s->size, bench.raw);
    CU(StreamEndCapture, bench.raw, &graph);
    return graph;
}

static void update_or_instantiate(rebind *s, CUgraph graph) {
    if (s->exec) {
        CUgraphExecUpdateResultInfo info;
        CUresult result = bench.cu->GraphExecUpdate(s->exec, graph, &info);
        s->num_tries++;
        if (result != CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE) {
            bench_check_driver(result, "cuGraphExecUpdate");
            return;
        }
        s->num_refusals++;
        CU(GraphExecDestroy, s->exec);
    }
    CU(GraphInstantiateWithFlags, &s->exec, graph, 0);
}

static double rebind_with_driver(void *state, bench_timer *timer) {
    rebind *s = state;
    bench_start(timer);
    for (const frame *f = s->raw_frames; f < s->raw_frames + NUM_FRAMES; f++) {
        CUgraph graph = capture_raw(s, f);
        update_or_instantiate(s, graph);
        CU(GraphLaunch, s->exec, bench.raw);
        CU(GraphDestroy, graph);
    }
    double seconds = bench_stop(timer, NUM_FRAMES);
    CU(StreamSynchronize, bench.raw);
    return seconds;
}

static uint32_t *alloc_pinned(size_t size, uint64_t seed) {
    void *bytes;
    CU(MemHostAlloc, &bytes, size, 0);
    bench_fill(bytes, size, seed);
    return bytes;
}

static void open_rebind(rebind *s) {
    uint32_t width = bench.is_small ? 64 : 1920, height = bench.is_small ? 36 : 1080;
    s->plan = warp_make_plan(&(warp_request){.rotate = 180}, width, height);
    s->size = (size_t)width * height * 4;
    for (size_t i = 0; i < NUM_FRAMES; i++) {
        s->frames[i] = (frame){bench_alloc(s->size, 4 * i), bench_alloc(s->size, 4 * i + 1)};
        s->raw_frames[i] =
            (frame){alloc_pinned(s->size, 4 * i + 2), alloc_pinned(s->size, 4 * i + 3)};
    }
    OK(warp_load_kernel(bench.context, &s->kernel));
    OK(warp_capture(bench.stream, s->kernel, &s->plan, &s->graph));

    WEIR_AUTO weir_array *source = bench_array(width, height);
    OK(weir_texture_create(bench.context,
                           WEIR_TEXTURE_OPTIONS(.array = source, .read_mode = WEIR_READ_NORMALIZED),
                           &s->texture));
    OK(weir_array_get_native(source, &s->source));
    OK(weir_kernel_get_native(s->kernel, &s->function));
    s->raw_texture = weir_texture_get_id(s->texture);
    CU(MemAlloc, &s->result, s->size);
}

static void expect_half_turn(const frame *f, size_t size, const char *what) {
    const size_t count = size / sizeof *f->in;
    size_t num_right = 0;
    for (size_t i = 0; i < count; i++)
        num_right += f->out[i] == f->in[count - 1 - i];
    bench_expect_count(num_right, count, what);
}

static void close_rebind(rebind *s) {
    for (size_t i = 0; i < NUM_FRAMES; i++) {
        expect_half_turn(&s->frames[i], s->size, "the right pixels in weir's frame");
        expect_half_turn(&s->raw_frames[i], s->size, "the right pixels in the baseline's frame");
        free(s->frames[i].in);
        free(s->frames[i].out);
        CU(MemFreeHost, s->raw_frames[i].in);
        CU(MemFreeHost, s->raw_frames[i].out);
    }
    CU(GraphExecDestroy, s->exec);
    CU(MemFree, s->result);
    weir_release(s->texture);
    weir_release(s->kernel);
    warp_clear(&s->graph);
}

void bench_rebind(bench_result *result) {
    rebind s = {0};
    open_rebind(&s);
    bench_plan plan = {rebind_with_weir, rebind_with_driver, .state = &s, .num_rounds = 51};
    bench_compare(&plan, result);
    snprintf(result->note, sizeof result->note, "the driver refused %zu of %zu updates",
             s.num_refusals, s.num_tries);
    close_rebind(&s);
}
