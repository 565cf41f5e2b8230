/* Copies between malloc memory and buffers: every size, and the time inside the call. */
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

enum { SMALLEST = 64, MAX_BATCH = 50 };

typedef struct copies {
    bool is_upload;
    size_t size, batch;
    weir_buffer *buffer;
    CUdeviceptr raw_buffer;
    void *host, *raw_host;
    void *reference; /* What the device holds, for the checks. */
    bench_busy busy;
} copies;

static copies open_copies(size_t capacity) {
    copies s = {.size = capacity,
                .host = bench_alloc(capacity, 0),
                .raw_host = bench_alloc(capacity, 0),
                .reference = bench_alloc(capacity, 0)};
    OK(weir_buffer_create(bench.context, WEIR_BUFFER_OPTIONS(.size = capacity), &s.buffer));
    CU(MemAlloc, &s.raw_buffer, capacity);
    return s;
}

static void close_copies(copies *s) {
    CU(MemFree, s->raw_buffer);
    weir_release(s->buffer);
    free(s->reference);
    free(s->raw_host);
    free(s->host);
}

static void enqueue_with_weir(const copies *s) {
    weir_span host = weir_span_host(s->host, s->size);
    weir_span device = weir_span_slice(weir_span_buffer(s->buffer), 0, s->size);
    OK(s->is_upload ? weir_copy(bench.stream, device, host)
                    : weir_copy(bench.stream, host, device));
}

static void enqueue_with_driver(const copies *s, CUdeviceptr device, void *host, bool is_upload) {
    if (is_upload)
        CU(MemcpyAsync, device, (uintptr_t)host, s->size, bench.raw);
    else
        CU(MemcpyAsync, (uintptr_t)host, device, s->size, bench.raw);
}

static void copy_with_driver(const copies *s, CUdeviceptr device, void *host, bool is_upload) {
    enqueue_with_driver(s, device, host, is_upload);
    CU(StreamSynchronize, bench.raw);
}

/* Gives the sources bytes that no earlier copy has moved. */
static void prepare(copies *s) {
    if (s->is_upload) {
        bench_fill(s->host, s->size, s->size);
        bench_fill(s->raw_host, s->size, s->size + 1);
        return;
    }
    bench_fill(s->reference, s->size, s->size + 2);
    copy_with_driver(s, weir_buffer_get_address(s->buffer), s->reference, true);
    copy_with_driver(s, s->raw_buffer, s->reference, true);
}

static void verify(copies *s) {
    if (s->is_upload)
        copy_with_driver(s, weir_buffer_get_address(s->buffer), s->reference, false);
    bench_expect_bytes(s->host, s->reference, s->size, "weir's copy");
    if (s->is_upload)
        copy_with_driver(s, s->raw_buffer, s->reference, false);
    bench_expect_bytes(s->raw_host, s->reference, s->size, "the baseline's copy");
}

static double sync_with_weir(void *state, bench_timer *timer) {
    copies *s = state;
    bench_start(timer);
    for (size_t i = 0; i < s->batch; i++) {
        enqueue_with_weir(s);
        OK(weir_stream_sync(bench.stream));
    }
    return bench_stop(timer, s->batch);
}

static double sync_with_driver(void *state, bench_timer *timer) {
    copies *s = state;
    bench_start(timer);
    for (size_t i = 0; i < s->batch; i++)
        copy_with_driver(s, s->raw_buffer, s->raw_host, s->is_upload);
    return bench_stop(timer, s->batch);
}

static double speedup_of(const bench_result *result) {
    return result->costs[BENCH_BASELINE].seconds / result->costs[BENCH_WEIR].seconds;
}

static bench_result measure_size(copies *s) {
    static const char *const units[] = {"B", "KiB", "MiB"};
    size_t batch = (bench.is_small ? KIB : 16 * MIB) / s->size + 1;
    s->batch = batch < MAX_BATCH ? batch : MAX_BATCH;

    bench_result result = {0};
    bench_plan plan = {sync_with_weir, sync_with_driver, .state = s, .num_rounds = 9};
    prepare(s);
    bench_compare(&plan, &result);
    verify(s);

    int unit = (s->size >= KIB) + (s->size >= MIB);
    snprintf(result.note, sizeof result.note, "%s of %zu %s", s->is_upload ? "upload" : "download",
             s->size >> (10 * unit), units[unit]);
    if (bench.is_verbose)
        fprintf(stderr, "  %-20s weir %9.1f us, baseline %9.1f us, speedup %5.2f\n", result.note,
                result.costs[BENCH_WEIR].seconds * 1e6, result.costs[BENCH_BASELINE].seconds * 1e6,
                speedup_of(&result));
    return result;
}

void bench_copy_worst(bench_result *result) {
    size_t largest = bench.is_small ? MIB : 256 * MIB;
    copies s = open_copies(largest);
    for (int direction = 0; direction < 2; direction++) {
        s.is_upload = direction == 0;
        for (s.size = SMALLEST; s.size <= largest; s.size *= 4) {
            bench_result one = measure_size(&s);
            if (!result->note[0] || speedup_of(&one) < speedup_of(result))
                *result = one;
        }
    }
    close_copies(&s);
}

static double call_with_weir(void *state, bench_timer *timer) {
    copies *s = state;
    bench_busy_start(&s->busy);
    bench_start(timer);
    enqueue_with_weir(s);
    double seconds = bench_stop(timer, 1);
    OK(weir_stream_sync(bench.stream));
    return seconds;
}

static double call_with_driver(void *state, bench_timer *timer) {
    copies *s = state;
    bench_busy_start_raw(&s->busy);
    bench_start(timer);
    enqueue_with_driver(s, s->raw_buffer, s->raw_host, s->is_upload);
    double seconds = bench_stop(timer, 1);
    CU(StreamSynchronize, bench.raw);
    return seconds;
}

void bench_copy_call(bench_result *result) {
    copies s = open_copies(bench.is_small ? MIB : 8 * MIB);
    s.is_upload = true;
    bench_busy_open(&s.busy);
    bench_plan plan = {call_with_weir, call_with_driver, .state = &s, .num_rounds = 5};
    prepare(&s);
    bench_compare(&plan, result);
    verify(&s);
    bench_busy_close(&s.busy);
    close_copies(&s);
}
