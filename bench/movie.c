#include "movie.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static weir_span span_of(weir_buffer *pinned, void *host, size_t size) {
    return pinned ? weir_span_buffer(pinned) : weir_span_host(host, size);
}

double movie_play_with_weir(void *state, bench_timer *timer) {
    movie *s = state;
    const size_t in_flight = s->near_end ? MOVIE_PINNED_IN_FLIGHT : MOVIE_IN_FLIGHT;
    bench_start(timer);
    for (size_t i = 0; i < s->batch; i++) {
        const movie_frame *f = &s->frames[i % MOVIE_FRAMES];
        OK(warp_launch(s->streams[i % in_flight], &s->graphs[i % in_flight],
                       span_of(f->pinned_in, f->in, s->in_bytes),
                       span_of(f->pinned_out, f->out, s->out_bytes)));
        if (s->near_end && i + MOVIE_FRAMES / 2 == s->batch)
            OK(weir_event_record(s->streams[i % in_flight], s->near_end));
    }
    /* A wait can end a sixteenth late, so the long one ends while the device still has work. */
    if (s->near_end)
        OK(weir_event_sync(s->near_end));
    for (size_t i = 0; i < MOVIE_IN_FLIGHT; i++)
        OK(weir_stream_sync(s->streams[i]));
    return bench_stop(timer, s->batch);
}

static void start_raw_frame(const movie *s, size_t i) {
    const movie_lane *lane = &s->lanes[i % MOVIE_RAW_LANES];
    bench_raw_upload(lane->stream, lane->source, s->frames[i % MOVIE_FRAMES].in,
                     s->plan.source_width, s->plan.source_height);
    CU(GraphLaunch, lane->kernels, lane->stream);
}

static void finish_raw_frame(const movie *s, size_t i) {
    const movie_lane *lane = &s->lanes[i % MOVIE_RAW_LANES];
    CU(MemcpyAsync, (uintptr_t)s->frames[i % MOVIE_FRAMES].raw_out, lane->result, s->out_bytes,
       lane->stream);
}

/* Pageable copies hold the thread, so each download lags a frame and never waits for a kernel. */
double movie_play_with_driver(void *state, bench_timer *timer) {
    movie *s = state;
    bench_start(timer);
    start_raw_frame(s, 0);
    for (size_t i = 0; i < MOVIE_FRAMES; i++) {
        if (i + 1 < MOVIE_FRAMES)
            start_raw_frame(s, i + 1);
        finish_raw_frame(s, i);
    }
    for (size_t i = 0; i < MOVIE_RAW_LANES; i++)
        CU(StreamSynchronize, s->lanes[i].stream);
    return bench_stop(timer, MOVIE_FRAMES);
}

double movie_play_pinned(void *state, bench_timer *timer) {
    const movie *s = state;
    char *host = weir_buffer_get_host(s->pinned);
    bench_start(timer);
    for (size_t i = 0; i < MOVIE_FRAMES; i++) {
        bench_raw_upload(s->lanes[0].stream, s->lanes[0].source, host, s->plan.source_width,
                         s->plan.source_height);
        CU(MemcpyAsync, (uintptr_t)(host + s->in_bytes), s->lanes[1].result, s->out_bytes,
           s->lanes[1].stream);
    }
    CU(StreamSynchronize, s->lanes[0].stream);
    CU(StreamSynchronize, s->lanes[1].stream);
    return bench_stop(timer, MOVIE_FRAMES);
}

/* Enqueues what warp_capture() puts between its two copies. Returns the array to upload into. */
static weir_array *enqueue_kernels(const warp_plan *plan, weir_kernel *kernel, weir_buffer *out) {
    WEIR_AUTO weir_mipmap *mipmap = NULL;
    WEIR_AUTO weir_array *level = NULL;
    weir_array *base;
    if (plan->level == 0) {
        base = bench_array(plan->source_width, plan->source_height);
        OK(warp_sample(bench.stream, kernel, plan, base, out));
        return base;
    }
    OK(weir_mipmap_create(bench.context,
                          WEIR_ARRAY_OPTIONS(.width = plan->source_width,
                                             .height = plan->source_height, .num_channels = 4,
                                             .num_levels = plan->level + 1),
                          &mipmap));
    OK(weir_mipmap_get_level(mipmap, 0, &base));
    OK(weir_mipmap_get_level(mipmap, plan->level, &level));
    OK(weir_mipmap_generate(bench.stream, mipmap, WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true)));
    OK(warp_sample(bench.stream, kernel, plan, level, out));
    return base;
}

static movie_lane open_lane(const movie *s, weir_kernel *kernel) {
    movie_lane lane = {.stream = bench_raw_stream()};
    WEIR_AUTO weir_buffer *result = NULL;
    OK(weir_buffer_create(bench.context, WEIR_BUFFER_OPTIONS(.size = s->out_bytes), &result));
    lane.result = weir_buffer_get_address(result);

    OK(weir_capture_begin(bench.stream, NULL));
    weir_array *source = enqueue_kernels(&s->plan, kernel, result);
    OK(weir_capture_end(bench.stream, &lane.owner));
    OK(weir_array_get_native(source, &lane.source));
    weir_release(source);

    CUgraph native;
    OK(weir_graph_get_native(lane.owner, &native));
    CU(GraphInstantiateWithFlags, &lane.kernels, native, 0);
    return lane;
}

void movie_open(movie *s) {
    uint32_t width = bench.is_small ? 64 : 1920, height = bench.is_small ? 36 : 1080;
    WEIR_AUTO weir_kernel *kernel = NULL;
    OK(warp_load_kernel(bench.context, &kernel));
    s->plan =
        warp_make_plan(&(warp_request){.width = width, .height = height}, 2 * width, 2 * height);
    s->out_bytes = (size_t)width * height * 4;
    s->in_bytes = s->out_bytes * 4;
    s->batch = (size_t)MOVIE_FRAMES * (bench.is_small ? 1 : 6);
    OK(weir_buffer_create(
        bench.context, WEIR_BUFFER_OPTIONS(.size = s->in_bytes + s->out_bytes, .is_pinned = true),
        &s->pinned));

    for (size_t i = 0; i < MOVIE_FRAMES; i++) {
        movie_frame *f = &s->frames[i];
        f->in = bench_alloc(s->in_bytes, 3 * i);
        f->out = bench_alloc(s->out_bytes, 3 * i + 1);
        f->raw_out = bench_alloc(s->out_bytes, 3 * i + 2);
    }
    for (size_t i = 0; i < MOVIE_IN_FLIGHT; i++) {
        OK(weir_stream_create(bench.context, NULL, &s->streams[i]));
        OK(warp_capture(s->streams[i], kernel, &s->plan, &s->graphs[i]));
    }
    for (size_t i = 0; i < MOVIE_RAW_LANES; i++)
        s->lanes[i] = open_lane(s, kernel);
}

static weir_buffer *pin(void *host, size_t size) {
    weir_buffer *buffer;
    OK(weir_buffer_pin(bench.context, host, size, NULL, &buffer));
    if (!weir_buffer_is_pinned(buffer))
        bench_fail("the driver could not pin a frame");
    return buffer;
}

/* malloc's large blocks start 16 bytes into a page, so a copy of one straddles cache lines. */
void *movie_align(void *frame, size_t size) {
    const size_t page = 2 * MIB, rounded = (size + page - 1) / page * page;
    void *aligned = aligned_alloc(page, rounded);
    if (!aligned)
        bench_fail("no memory for %zu bytes", rounded);
    (void)madvise(aligned, rounded, MADV_HUGEPAGE);
    memcpy(aligned, frame, size);
    free(frame);
    return aligned;
}

void movie_pin(movie *s) {
    OK(weir_event_create(bench.context, NULL, &s->near_end));
    for (movie_frame *f = s->frames; f < s->frames + MOVIE_FRAMES; f++) {
        f->in = movie_align(f->in, s->in_bytes);
        f->out = movie_align(f->out, s->out_bytes);
        f->pinned_in = pin(f->in, s->in_bytes);
        f->pinned_out = pin(f->out, s->out_bytes);
    }
}

void movie_close(movie *s) {
    /* The two outputs began as different noise. */
    for (size_t i = 0; i < MOVIE_FRAMES; i++)
        bench_expect_bytes(s->frames[i].out, s->frames[i].raw_out, s->out_bytes, "a frame");
    weir_release(s->pinned);
    weir_release(s->near_end);
    for (size_t i = 0; i < MOVIE_RAW_LANES; i++) {
        CU(GraphExecDestroy, s->lanes[i].kernels);
        CU(StreamDestroy, s->lanes[i].stream);
        weir_release(s->lanes[i].owner);
    }
    for (size_t i = 0; i < MOVIE_IN_FLIGHT; i++) {
        warp_clear(&s->graphs[i]);
        weir_release(s->streams[i]);
    }
    for (size_t i = 0; i < MOVIE_FRAMES; i++) {
        weir_release(s->frames[i].pinned_in);
        weir_release(s->frames[i].pinned_out);
    }
    /* It unpins them, which must come before they are freed. */
    if (s->frames[0].pinned_in)
        OK(weir_context_trim(bench.context));
    for (size_t i = 0; i < MOVIE_FRAMES; i++) {
        free(s->frames[i].in);
        free(s->frames[i].out);
        free(s->frames[i].raw_out);
    }
}

void bench_frames(bench_result *result) {
    movie s = {0};
    movie_open(&s);
    bench_plan plan = {movie_play_with_weir, movie_play_with_driver, movie_play_pinned, &s, 7};
    bench_compare(&plan, result);
    result->amount = 1;
    movie_close(&s);
}
