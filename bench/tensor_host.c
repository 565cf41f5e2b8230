/* Frames in host memory to a tensor, against the link's limit: only copying them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clip.h"

enum { NUM_LANES = 3, BATCHES_PER_ROUND = 8 * NUM_LANES, NUM_TRIES = 3 };

/* One batch in flight. Each has frames of its own, so that the host's caches cannot hold them. */
typedef struct lane {
    weir_stream *stream;
    void *memory;
    weir_buffer *pinned, *copied, *tensor;
    weir_span frames;

    CUstream raw;
    void *raw_pinned;
    CUdeviceptr raw_copied;
} lane;

typedef struct feed {
    clip clip;
    lane lanes[NUM_LANES];
    size_t num_batches;
    bool is_copied_first; /* Or else the blit is given the host's memory. */
} feed;

static void open_lane(const clip *c, lane *l, bool is_pinned) {
    OK(weir_stream_create(bench.context, NULL, &l->stream));
    l->memory = memcpy(bench_alloc(c->batch_bytes, 0), c->frames, c->batch_bytes);
    l->frames = weir_span_host(l->memory, c->batch_bytes);
    if (is_pinned) {
        OK(weir_buffer_pin(bench.context, l->memory, c->batch_bytes,
                           WEIR_WRAP_OPTIONS(.destroy = free, .destroy_data = l->memory),
                           &l->pinned));
        if (!weir_buffer_is_pinned(l->pinned))
            bench_fail("the driver could not pin the frames in place");
        l->frames = weir_span_buffer(l->pinned);
    }
    l->copied = clip_buffer(c->batch_bytes);
    l->tensor = clip_buffer(c->tensor_bytes);

    l->raw = bench_raw_stream();
    CU(MemHostAlloc, &l->raw_pinned, c->batch_bytes, 0);
    memcpy(l->raw_pinned, c->frames, c->batch_bytes);
    CU(MemAlloc, &l->raw_copied, c->batch_bytes);
}

static void enqueue_batch(const feed *s, const lane *l) {
    const clip *c = &s->clip;
    const weir_span copied = weir_span_buffer(l->copied);
    for (size_t at = 0; s->is_copied_first && at < c->batch_bytes; at += c->frame_bytes)
        OK(weir_copy(l->stream, weir_span_slice(copied, at, c->frame_bytes),
                     weir_span_slice(l->frames, at, c->frame_bytes)));
    clip_blit(c, l->stream, l->tensor, s->is_copied_first ? copied : l->frames);
}

static double blit_with_weir(void *state, bench_timer *timer) {
    const feed *s = state;
    bench_start(timer);
    for (size_t i = 0; i < s->num_batches + NUM_LANES; i++) {
        const lane *l = &s->lanes[i % NUM_LANES];
        OK(weir_stream_sync(l->stream));
        if (i < s->num_batches)
            enqueue_batch(s, l);
    }
    return bench_stop(timer, s->num_batches * s->clip.num_frames);
}

/* A whole batch goes in one copy, and all are queued at once. */
static double only_copy(void *state, bench_timer *timer) {
    const feed *s = state;
    bench_start(timer);
    for (size_t i = 0; i < s->num_batches; i++) {
        const lane *l = &s->lanes[i % NUM_LANES];
        CU(MemcpyAsync, l->raw_copied, (CUdeviceptr)(uintptr_t)l->raw_pinned, s->clip.batch_bytes,
           l->raw);
    }
    for (size_t i = 0; i < NUM_LANES; i++)
        CU(StreamSynchronize, s->lanes[i].raw);
    return bench_stop(timer, s->num_batches * s->clip.num_frames);
}

/* Also clears them, so that the next check sees only new work. */
static void verify_tensors(const feed *s) {
    for (const lane *l = s->lanes; l < s->lanes + NUM_LANES; l++) {
        clip_verify(&s->clip, l->stream, l->tensor);
        OK(weir_fill(l->stream, weir_span_buffer(l->tensor), &(uint8_t){0}, 1));
        OK(weir_stream_sync(l->stream));
    }
}

static double try_route(feed *s, bool is_copied_first) {
    double seconds[NUM_TRIES];
    s->is_copied_first = is_copied_first;
    for (size_t i = 0; i < NUM_TRIES; i++)
        seconds[i] = blit_with_weir(s, &(bench_timer){0});
    verify_tensors(s);
    return bench_median(seconds, NUM_TRIES);
}

static void close_lane(const clip *c, lane *l) {
    memset(l->raw_pinned, 0, c->batch_bytes);
    CU(MemcpyAsync, (CUdeviceptr)(uintptr_t)l->raw_pinned, l->raw_copied, c->batch_bytes, l->raw);
    CU(StreamSynchronize, l->raw);
    bench_expect_bytes(l->raw_pinned, c->frames, c->batch_bytes, "the driver's copy");
    CU(MemFree, l->raw_copied);
    CU(MemFreeHost, l->raw_pinned);
    CU(StreamDestroy, l->raw);

    weir_release(l->tensor);
    weir_release(l->copied);
    weir_release(l->pinned);
    weir_release(l->stream);
    if (!l->pinned)
        free(l->memory);
}

static void run(bench_result *result, bool is_pinned) {
    feed s = {.num_batches = bench.is_small ? NUM_LANES : BATCHES_PER_ROUND};
    clip_open(&s.clip);
    for (size_t i = 0; i < NUM_LANES; i++)
        open_lane(&s.clip, &s.lanes[i], is_pinned);

    const double direct = try_route(&s, false), copied = try_route(&s, true);
    s.is_copied_first = copied < direct;
    bench_plan plan = {blit_with_weir, only_copy, .state = &s, .num_rounds = 7};
    bench_compare(&plan, result);
    result->amount = 1;
    snprintf(result->note, sizeof result->note, "%s; %s gave %.0f",
             s.is_copied_first ? "copies and a blit" : "a blit alone",
             s.is_copied_first ? "a blit alone" : "copies and a blit",
             1 / (s.is_copied_first ? direct : copied));

    verify_tensors(&s);
    for (size_t i = 0; i < NUM_LANES; i++)
        close_lane(&s.clip, &s.lanes[i]);
    clip_close(&s.clip);
}

void bench_tensor_pinned(bench_result *result) {
    run(result, true);
}

void bench_tensor_malloc(bench_result *result) {
    run(result, false);
}
