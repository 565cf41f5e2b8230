/* A whole mip chain, timed on the device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "texture/storage.h"

/* A graph holds several chains, so that the host stays ahead and the device never waits for it. */
enum { CHAINS_PER_GRAPH = 8, MAX_LEVELS = 16, BLOCK_SIDE = 16 };

/* Each has four channels. */
typedef struct image_kind {
    const char *name;
    const char *kernel; /* The baseline's. */
    weir_format format;
    CUarray_format raw_format;
    uint32_t channel_bytes;
    /* How far the two sides' codes may drift apart in each level, as the baseline is not exact. */
    uint32_t most_error;
    /* Floats are kept from 0.5 to 1, where their codes are evenly spaced. */
    uint32_t random_bits, fixed_bits;
    bool is_srgb;
} image_kind;

enum { RGBA8, SRGB, UNORM16, FLOAT16, FLOAT32 };

static const image_kind kinds[] = {
    [RGBA8] = {"RGBA8", "halve", WEIR_FORMAT_U8, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0, UINT32_MAX},
    [SRGB] = {"sRGB", "halve_srgb", WEIR_FORMAT_U8, CU_AD_FORMAT_UNSIGNED_INT8, 1, 1, UINT32_MAX,
              .is_srgb = true},
    [UNORM16] = {"unorm16", "halve_unorm16", WEIR_FORMAT_UNORM16, CU_AD_FORMAT_UNSIGNED_INT16, 2, 1,
                 UINT32_MAX},
    [FLOAT16] = {"float16", "halve_half", WEIR_FORMAT_F16, CU_AD_FORMAT_HALF, 2, 1, 0x03ff03ff,
                 0x38003800},
    [FLOAT32] = {"float32", "halve_float", WEIR_FORMAT_F32, CU_AD_FORMAT_FLOAT, 4, 8, 0x007fffff,
                 0x3f000000},
};

typedef struct chains {
    const image_kind *kind;
    uint32_t width, height, num_levels;
    size_t num_replays;
    weir_array *levels[MAX_LEVELS];
    weir_graph_exec *exec;
    weir_event *start, *end;

    CUmipmappedArray raw_mipmap;
    CUarray raw_levels[MAX_LEVELS];
    CUsurfObject raw_surfaces[MAX_LEVELS];
    CUgraphExec raw_exec;
    CUevent raw_start, raw_end;
} chains;

static uint32_t shrink(uint32_t extent, uint32_t level) {
    return extent >> level ? extent >> level : 1;
}

/* In words, which is what the harness's copies count. */
static uint32_t row_words(const chains *s, uint32_t level) {
    return shrink(s->width, level) * s->kind->channel_bytes;
}

static size_t level_size(const chains *s, uint32_t level) {
    return (size_t)row_words(s, level) * shrink(s->height, level) * 4;
}

static void open_weir(chains *s, const void *image) {
    WEIR_AUTO weir_mipmap *mipmap = NULL;
    OK(weir_mipmap_create(bench.context,
                          WEIR_ARRAY_OPTIONS(.width = s->width, .height = s->height,
                                             .format = s->kind->format, .num_channels = 4),
                          &mipmap));
    s->num_levels = weir_mipmap_count_levels(mipmap);
    for (uint32_t i = 0; i < s->num_levels; i++)
        OK(weir_mipmap_get_level(mipmap, i, &s->levels[i]));
    OK(weir_array_copy_from(bench.stream, s->levels[0], weir_span_host(image, level_size(s, 0)),
                            NULL));
    OK(weir_stream_sync(bench.stream));

    OK(weir_capture_begin(bench.stream, NULL));
    for (int i = 0; i < CHAINS_PER_GRAPH; i++)
        OK(weir_mipmap_generate(bench.stream, mipmap,
                                WEIR_MIPGEN_OPTIONS(.is_srgb = s->kind->is_srgb)));
    s->exec = bench_end_capture(bench.stream);
    OK(weir_event_create(bench.context, WEIR_EVENT_OPTIONS(.is_timed = true), &s->start));
    OK(weir_event_create(bench.context, WEIR_EVENT_OPTIONS(.is_timed = true), &s->end));
}

static void launch_each_level(chains *s, CUfunction function) {
    for (uint32_t i = 0; i + 1 < s->num_levels; i++) {
        uint32_t width = shrink(s->width, i), height = shrink(s->height, i);
        void *args[] = {&s->raw_surfaces[i], &s->raw_surfaces[i + 1], &width, &height};
        CU(LaunchKernel, function, (shrink(width, 1) + BLOCK_SIDE - 1) / BLOCK_SIDE,
           (shrink(height, 1) + BLOCK_SIDE - 1) / BLOCK_SIDE, 1, BLOCK_SIDE, BLOCK_SIDE, 1, 0,
           bench.raw, args, NULL);
    }
}

static void open_baseline(chains *s, const void *image) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = s->width,
                                     .Height = s->height,
                                     .Format = s->kind->raw_format,
                                     .NumChannels = 4,
                                     .Flags = CUDA_ARRAY3D_SURFACE_LDST};
    CU(MipmappedArrayCreate, &s->raw_mipmap, &shape, s->num_levels);
    for (uint32_t i = 0; i < s->num_levels; i++) {
        CU(MipmappedArrayGetLevel, &s->raw_levels[i], s->raw_mipmap, i);
        CUDA_RESOURCE_DESC resource = weir__empty_resource(CU_RESOURCE_TYPE_ARRAY);
        resource.res.array.hArray = s->raw_levels[i];
        CU(SurfObjectCreate, &s->raw_surfaces[i], &resource);
    }
    bench_raw_upload(bench.raw, s->raw_levels[0], image, row_words(s, 0), s->height);
    CU(StreamSynchronize, bench.raw);

    WEIR_AUTO weir_kernel *kernel = NULL;
    CUfunction function;
    OK(weir_module_get_kernel(bench.module, s->kind->kernel, &kernel));
    OK(weir_kernel_get_native(kernel, &function));
    CU(StreamBeginCapture, bench.raw, CU_STREAM_CAPTURE_MODE_RELAXED);
    for (int i = 0; i < CHAINS_PER_GRAPH; i++)
        launch_each_level(s, function);
    s->raw_exec = bench_raw_end_capture(bench.raw);
    CU(EventCreate, &s->raw_start, CU_EVENT_DEFAULT);
    CU(EventCreate, &s->raw_end, CU_EVENT_DEFAULT);
}

static double seconds_per_chain(const chains *s, bench_timer *timer, double milliseconds) {
    const size_t num_chains = s->num_replays * CHAINS_PER_GRAPH;
    bench_stop(timer, num_chains);
    return milliseconds * 1e-3 / (double)num_chains;
}

static double generate_with_weir(void *state, bench_timer *timer) {
    chains *s = state;
    double milliseconds;
    bench_start(timer);
    OK(weir_event_record(bench.stream, s->start));
    for (size_t i = 0; i < s->num_replays; i++)
        OK(weir_graph_launch(bench.stream, s->exec));
    OK(weir_event_record(bench.stream, s->end));
    OK(weir_stream_sync(bench.stream));
    OK(weir_event_get_elapsed(s->start, s->end, &milliseconds));
    return seconds_per_chain(s, timer, milliseconds);
}

static double generate_level_by_level(void *state, bench_timer *timer) {
    chains *s = state;
    float milliseconds;
    bench_start(timer);
    CU(EventRecordWithFlags, s->raw_start, bench.raw, 0);
    for (size_t i = 0; i < s->num_replays; i++)
        CU(GraphLaunch, s->raw_exec, bench.raw);
    CU(EventRecordWithFlags, s->raw_end, bench.raw, 0);
    CU(StreamSynchronize, bench.raw);
    CU(EventElapsedTime, &milliseconds, s->raw_start, s->raw_end);
    return seconds_per_chain(s, timer, milliseconds);
}

static uint32_t code_at(const void *codes, size_t i, uint32_t bytes) {
    return bytes == 1   ? ((const uint8_t *)codes)[i]
           : bytes == 2 ? ((const uint16_t *)codes)[i]
                        : ((const uint32_t *)codes)[i];
}

static void expect_close(const image_kind *kind, uint32_t level, const void *got, const void *want,
                         size_t size) {
    const uint32_t bytes = kind->channel_bytes;
    for (size_t i = 0; i * bytes < size; i++) {
        const uint32_t a = code_at(got, i, bytes), b = code_at(want, i, bytes);
        if ((a > b ? a - b : b - a) > level * kind->most_error)
            bench_fail("level %u of %s has code %u at byte %zu, and the baseline %u", level,
                       kind->name, a, i * bytes, b);
    }
}

/* The two sides share no code. Level 0 is their input. */
static void verify_levels(const chains *s) {
    for (uint32_t i = 1; i < s->num_levels; i++) {
        const size_t size = level_size(s, i);
        void *got = bench_alloc(size, 1), *want = bench_alloc(size, 2);
        OK(weir_array_copy_to(bench.stream, s->levels[i], weir_span_host(got, size), NULL));
        OK(weir_stream_sync(bench.stream));
        bench_raw_download(bench.raw, s->raw_levels[i], want, row_words(s, i),
                           shrink(s->height, i));
        CU(StreamSynchronize, bench.raw);
        expect_close(s->kind, i, got, want, size);
        free(got);
        free(want);
    }
}

static void close_chains(chains *s) {
    CU(EventDestroy, s->raw_start);
    CU(EventDestroy, s->raw_end);
    CU(GraphExecDestroy, s->raw_exec);
    for (uint32_t i = 0; i < s->num_levels; i++) {
        CU(SurfObjectDestroy, s->raw_surfaces[i]);
        weir_release(s->levels[i]);
    }
    CU(MipmappedArrayDestroy, s->raw_mipmap);
    weir_release(s->start);
    weir_release(s->end);
    weir_release(s->exec);
}

/* An odd image is one texel short of 4K each way, which makes each of its large levels odd. */
static void compare(const image_kind *kind, bool is_odd, bench_result *result) {
    chains s = bench.is_small ? (chains){kind, 240 - is_odd, 136 - is_odd, .num_replays = 1}
                              : (chains){kind, 3840 - is_odd, 2160 - is_odd, .num_replays = 8};
    uint32_t *image = bench_alloc(level_size(&s, 0), 0);
    for (size_t i = 0, count = level_size(&s, 0) / sizeof *image; i < count; i++)
        image[i] = (image[i] & kind->random_bits) | kind->fixed_bits;
    open_weir(&s, image);
    open_baseline(&s, image);
    free(image);

    bench_plan plan = {generate_with_weir, generate_level_by_level, .state = &s, .num_rounds = 11};
    bench_compare(&plan, result);
    verify_levels(&s);
    close_chains(&s);
}

void bench_mipgen(bench_result *result) {
    compare(&kinds[RGBA8], false, result);
}

static double speedup_of(const bench_result *result) {
    return result->costs[BENCH_BASELINE].seconds / result->costs[BENCH_WEIR].seconds;
}

void bench_mipgen_worst(bench_result *result) {
    /* The case before the first is `mipgen`. */
    for (size_t i = 1; i < 2 * COUNT_OF(kinds); i++) {
        const image_kind *kind = &kinds[i / 2];
        const bool is_odd = i % 2;
        bench_result one = {0};
        compare(kind, is_odd, &one);
        snprintf(one.note, sizeof one.note, "%s %s", is_odd ? "odd" : "even", kind->name);
        if (bench.is_verbose)
            fprintf(stderr, "%-12s  weir %6.1f us  baseline %6.1f us  speedup %.2f\n", one.note,
                    one.costs[BENCH_WEIR].seconds * 1e6, one.costs[BENCH_BASELINE].seconds * 1e6,
                    speedup_of(&one));
        if (i == 1 || speedup_of(&one) < speedup_of(result))
            *result = one;
    }
}
