/* One large copy between malloc memory and an array, beside the same copy from pinned memory. */
#include <stdlib.h>

#include "bench.h"

typedef struct transfer {
    bool is_upload;
    uint32_t side; /* Of the square arrays, in texels. */
    size_t size;
    weir_array *array;
    CUarray raw_array, pinned_array;
    /* Each side has its own, so that none finds memory that another has just pulled into cache. */
    void *host[BENCH_MAX_SIDES];
} transfer;

static void copy_with_weir(transfer *s, void *host, bool is_upload) {
    OK((is_upload ? weir_array_copy_from : weir_array_copy_to)(
        bench.stream, s->array, weir_span_host(host, s->size), NULL));
    OK(weir_stream_sync(bench.stream));
}

static void copy_with_driver(transfer *s, CUarray array, void *host, bool is_upload) {
    if (is_upload)
        bench_raw_upload(bench.raw, array, host, s->side, s->side);
    else
        bench_raw_download(bench.raw, array, host, s->side, s->side);
    CU(StreamSynchronize, bench.raw);
}

static double weir_round(void *state, bench_timer *timer) {
    transfer *s = state;
    bench_start(timer);
    copy_with_weir(s, s->host[BENCH_WEIR], s->is_upload);
    return bench_stop(timer, 1);
}

static double pageable_round(void *state, bench_timer *timer) {
    transfer *s = state;
    bench_start(timer);
    copy_with_driver(s, s->raw_array, s->host[BENCH_BASELINE], s->is_upload);
    return bench_stop(timer, 1);
}

static double pinned_round(void *state, bench_timer *timer) {
    transfer *s = state;
    bench_start(timer);
    copy_with_driver(s, s->pinned_array, s->host[BENCH_LIMIT], s->is_upload);
    return bench_stop(timer, 1);
}

static CUarray array_of(transfer *s, size_t side) {
    CUarray arrays[BENCH_MAX_SIDES] = {NULL, s->raw_array, s->pinned_array};
    OK(weir_array_get_native(s->array, &arrays[BENCH_WEIR]));
    return arrays[side];
}

static void measure(bench_result *result, bool is_upload) {
    static const char *const names[] = {"weir", "the baseline", "the pinned copy"};
    transfer s = {.is_upload = is_upload, .side = bench.is_small ? 512 : 8192};
    s.size = (size_t)s.side * s.side * 4;
    s.array = bench_array(s.side, s.side);
    s.raw_array = bench_raw_array(s.side, s.side);
    s.pinned_array = bench_raw_array(s.side, s.side);
    s.host[BENCH_WEIR] = bench_alloc(s.size, 1);
    s.host[BENCH_BASELINE] = bench_alloc(s.size, 2);
    CU(MemHostAlloc, &s.host[BENCH_LIMIT], s.size, 0);
    bench_fill(s.host[BENCH_LIMIT], s.size, 3);

    /* The arrays start out unlike any side's memory. The driver fills them, and reads them back. */
    void *texels = bench_alloc(s.size, 4);
    for (size_t side = 0; side < BENCH_MAX_SIDES; side++)
        copy_with_driver(&s, array_of(&s, side), texels, true);

    bench_plan plan = {weir_round, pageable_round, pinned_round, .state = &s, .num_rounds = 11};
    bench_compare(&plan, result);
    result->amount = (double)s.size;

    for (size_t side = 0; side < BENCH_MAX_SIDES; side++) {
        if (is_upload)
            copy_with_driver(&s, array_of(&s, side), texels, false);
        bench_expect_bytes(s.host[side], texels, s.size, names[side]);
    }
    free(texels);
    free(s.host[BENCH_WEIR]);
    free(s.host[BENCH_BASELINE]);
    CU(MemFreeHost, s.host[BENCH_LIMIT]);
    CU(ArrayDestroy, s.pinned_array);
    CU(ArrayDestroy, s.raw_array);
    weir_release(s.array);
}

void bench_upload(bench_result *result) {
    measure(result, true);
}

void bench_download(bench_result *result) {
    measure(result, false);
}
