/* From a buffer to an array, within device memory. */
#include <stdlib.h>

#include "bench.h"

/* Enough that the wait at the end is a small part of a round. */
enum { BATCH = 32 };

typedef struct copies {
    uint32_t side;
    weir_buffer *buffer;
    weir_array *array;
    CUarray raw_array;
} copies;

static double copy_with_weir(void *state, bench_timer *timer) {
    copies *s = state;
    bench_start(timer);
    for (int i = 0; i < BATCH; i++)
        OK(weir_array_copy_from(bench.stream, s->array, weir_span_buffer(s->buffer), NULL));
    OK(weir_stream_sync(bench.stream));
    return bench_stop(timer, BATCH);
}

static double copy_with_driver(void *state, bench_timer *timer) {
    copies *s = state;
    const CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                .srcDevice = weir_buffer_get_address(s->buffer),
                                .srcPitch = (size_t)s->side * 4,
                                .srcHeight = s->side,
                                .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                .dstArray = s->raw_array,
                                .WidthInBytes = (size_t)s->side * 4,
                                .Height = s->side,
                                .Depth = 1};
    bench_start(timer);
    for (int i = 0; i < BATCH; i++)
        CU(Memcpy3DAsync, &copy, bench.raw);
    CU(StreamSynchronize, bench.raw);
    return bench_stop(timer, BATCH);
}

void bench_array_copy(bench_result *result) {
    copies s = {.side = bench.is_small ? 256 : 8192};
    const size_t size = (size_t)s.side * s.side * 4;
    void *pixels = bench_alloc(size, 1), *read = bench_alloc(size, 0);
    s.array = bench_array(s.side, s.side);
    s.raw_array = bench_raw_array(s.side, s.side);
    OK(weir_buffer_create(bench.context, WEIR_BUFFER_OPTIONS(.size = size), &s.buffer));
    OK(weir_copy(bench.stream, weir_span_buffer(s.buffer), weir_span_host(pixels, size)));
    /* A reused array might hold these pixels already. */
    OK(weir_array_clear(bench.stream, s.array, NULL, 0, NULL));
    OK(weir_stream_sync(bench.stream));

    bench_plan plan = {copy_with_weir, copy_with_driver, .state = &s, .num_rounds = 21};
    bench_compare(&plan, result);
    result->amount = (double)size;

    OK(weir_array_copy_to(bench.stream, s.array, weir_span_host(read, size), NULL));
    OK(weir_stream_sync(bench.stream));
    bench_expect_bytes(read, pixels, size, "weir's array");
    bench_fill(read, size, 0);
    bench_raw_download(bench.raw, s.raw_array, read, s.side, s.side);
    CU(StreamSynchronize, bench.raw);
    bench_expect_bytes(read, pixels, size, "the driver's array");

    CU(ArrayDestroy, s.raw_array);
    weir_release(s.array);
    weir_release(s.buffer);
    free(pixels);
    free(read);
}
