/* Frames on the device to a tensor, against the fastest chain of NPP calls that can be found. */
#include <stdio.h>
#include <stdlib.h>

#include "npp_chain.h"

enum { BATCHES_PER_ROUND = 50, BATCHES_PER_TRY = 5, NUM_TRIES = 3 };

/* NPP rounds to bytes on the way, and places samples by its own rule. */
static const double npp_tolerance = 8;

/* Frames in a group, and branches. */
static const uint32_t shapes[][2] = {{32, 1}, {16, 2}, {8, 4}, {8, 2},  {4, 8}, {4, 4},
                                     {2, 16}, {2, 8},  {2, 4}, {1, 32}, {1, 8}};

typedef struct candidate {
    npp_chain chain;
    CUgraphExec exec;
    double seconds;
} candidate;

typedef struct batches {
    clip clip;
    weir_buffer *tensor;
    weir_graph_exec *exec;

    CUdeviceptr raw_frames, raw_tensor;
    candidate candidates[COUNT_OF(shapes) * NPP_NUM_HEADS * NPP_NUM_TAILS];
    size_t num_candidates;
    const candidate *best;
} batches;

static void open_weir(batches *s) {
    const clip *c = &s->clip;
    WEIR_AUTO weir_buffer *frames = clip_buffer(c->batch_bytes);
    s->tensor = clip_buffer(c->tensor_bytes);
    OK(weir_copy(bench.stream, weir_span_buffer(frames),
                 weir_span_host(c->frames, c->batch_bytes)));
    OK(weir_stream_sync(bench.stream));
    OK(weir_capture_begin(bench.stream, NULL));
    clip_blit(c, bench.stream, s->tensor, weir_span_buffer(frames));
    s->exec = bench_end_capture(bench.stream);
}

static double blit_with_weir(void *state, bench_timer *timer) {
    const batches *s = state;
    bench_start(timer);
    for (size_t i = 0; i < BATCHES_PER_ROUND; i++)
        OK(weir_graph_launch(bench.stream, s->exec));
    OK(weir_stream_sync(bench.stream));
    return bench_stop(timer, (size_t)BATCHES_PER_ROUND * s->clip.num_frames);
}

static double replay(const batches *s, CUgraphExec exec, size_t count, bench_timer *timer) {
    bench_start(timer);
    for (size_t i = 0; i < count; i++)
        CU(GraphLaunch, exec, bench.raw);
    CU(StreamSynchronize, bench.raw);
    return bench_stop(timer, count * s->clip.num_frames);
}

static double run_best_chain(void *state, bench_timer *timer) {
    const batches *s = state;
    return replay(s, s->best->exec, BATCHES_PER_ROUND, timer);
}

static void copy_raw(CUdeviceptr dst, CUdeviceptr src, size_t size) {
    CU(MemcpyAsync, dst, src, size, bench.raw);
    CU(StreamSynchronize, bench.raw);
}

static void try_chain(batches *s, npp_chain chain) {
    CUgraphExec exec = npp_chain_build(chain);
    if (!exec)
        return;
    double seconds[NUM_TRIES];
    for (size_t i = 0; i < NUM_TRIES; i++)
        seconds[i] = replay(s, exec, BATCHES_PER_TRY, &(bench_timer){0});
    s->candidates[s->num_candidates++] = (candidate){chain, exec, bench_median(seconds, NUM_TRIES)};
}

static int compare_speeds(const void *left, const void *right) {
    const double a = ((const candidate *)left)->seconds, b = ((const candidate *)right)->seconds;
    return (a > b) - (a < b);
}

/* This also fills the bars, once for all later launches. */
static double measure_error(const batches *s, const candidate *one) {
    const clip *c = &s->clip;
    uint16_t *tensor = bench_alloc(c->tensor_bytes, 0);
    clip_fill_bars(c, tensor);
    copy_raw(s->raw_tensor, (CUdeviceptr)(uintptr_t)tensor, c->tensor_bytes);
    CU(GraphLaunch, one->exec, bench.raw);
    copy_raw((CUdeviceptr)(uintptr_t)tensor, s->raw_tensor, c->tensor_bytes);
    const double error = clip_measure_error(c, tensor);
    free(tensor);
    return error;
}

/* Takes the fastest that is right. Any faster one is named on stderr. */
static void choose_chain(batches *s) {
    for (int head = 0; head < NPP_NUM_HEADS; head++)
        for (int tail = 0; tail < NPP_NUM_TAILS; tail++)
            for (size_t i = 0; i < COUNT_OF(shapes); i++)
                try_chain(s,
                          (npp_chain){(npp_head)head, (npp_tail)tail, shapes[i][0], shapes[i][1]});
    qsort(s->candidates, s->num_candidates, sizeof *s->candidates, compare_speeds);

    bool is_shown[NPP_NUM_HEADS][NPP_NUM_TAILS] = {0};
    for (size_t i = 0; i < s->num_candidates; i++) {
        const candidate *one = &s->candidates[i];
        bool *was_shown = &is_shown[one->chain.head][one->chain.tail];
        if (s->best && (*was_shown || !bench.is_verbose))
            continue;
        *was_shown = true;
        const double error = measure_error(s, one);
        const bool is_right = error <= npp_tolerance;
        char name[96];
        npp_chain_describe(one->chain, name, sizeof name);
        if (bench.is_verbose || !is_right)
            fprintf(stderr, "  %s: %.0f frames/s, %s %.1f steps of a colour\n", name,
                    1 / one->seconds, is_right ? "within" : "WRONG by", error);
        if (is_right && !s->best)
            s->best = one;
    }
}

static void compare_with_npp(batches *s, bench_result *result) {
    copy_raw(s->raw_frames, (CUdeviceptr)(uintptr_t)s->clip.frames, s->clip.batch_bytes);
    choose_chain(s);
    if (s->best) {
        bench_plan plan = {blit_with_weir, run_best_chain, .state = s, .num_rounds = 11};
        bench_compare(&plan, result);
        result->amount = 1;
        npp_chain_describe(s->best->chain, result->note, sizeof result->note);
    } else {
        result->skipped = "no chain of NPP calls gave the tensor";
    }
    for (size_t i = 0; i < s->num_candidates; i++)
        CU(GraphExecDestroy, s->candidates[i].exec);
    npp_chains_close();
}

void bench_tensor(bench_result *result) {
    batches s = {0};
    clip_open(&s.clip);
    open_weir(&s);
    CU(MemAlloc, &s.raw_frames, s.clip.batch_bytes);
    CU(MemAlloc, &s.raw_tensor, s.clip.tensor_bytes);
    result->skipped =
        bench.is_small ? "NPP needs a GPU" : npp_chains_open(&s.clip, s.raw_frames, s.raw_tensor);
    if (!result->skipped)
        compare_with_npp(&s, result);
    OK(weir_graph_launch(bench.stream, s.exec)); /* It is verified even with no baseline. */
    clip_verify(&s.clip, bench.stream, s.tensor);

    CU(MemFree, s.raw_frames);
    CU(MemFree, s.raw_tensor);
    weir_release(s.exec);
    weir_release(s.tensor);
    clip_close(&s.clip);
}
