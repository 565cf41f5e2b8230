/* What it costs to create and release arrays. */
#include <stdlib.h>

#include "bench.h"

typedef struct arrays {
    uint32_t width, height;
    size_t batch;
    bench_busy busy;
} arrays;

static arrays choose_sizes(void) {
    return bench.is_small ? (arrays){192, 108, 10} : (arrays){1920, 1080, 100};
}

/* After all that reuse, two live arrays must still be whole and apart. */
static void verify_arrays(const arrays *s) {
    size_t size = (size_t)s->width * s->height * 4;
    weir_array *array[2];
    void *pixels[2], *read = bench_alloc(size, 0);
    for (size_t i = 0; i < COUNT_OF(array); i++) {
        array[i] = bench_array(s->width, s->height);
        pixels[i] = bench_alloc(size, i + 1);
        OK(weir_array_copy_from(bench.stream, array[i], weir_span_host(pixels[i], size), NULL));
    }
    for (size_t i = 0; i < COUNT_OF(array); i++) {
        OK(weir_array_copy_to(bench.stream, array[i], weir_span_host(read, size), NULL));
        OK(weir_stream_sync(bench.stream));
        bench_expect_bytes(read, pixels[i], size, "a reused array");
        weir_release(array[i]);
        free(pixels[i]);
    }
    free(read);
}

static double churn_with_weir(void *state, bench_timer *timer) {
    arrays *s = state;
    bench_start(timer);
    for (size_t i = 0; i < s->batch; i++)
        weir_release(bench_array(s->width, s->height));
    return bench_stop(timer, s->batch);
}

static double churn_with_driver(void *state, bench_timer *timer) {
    arrays *s = state;
    bench_start(timer);
    for (size_t i = 0; i < s->batch; i++)
        CU(ArrayDestroy, bench_raw_array(s->width, s->height));
    return bench_stop(timer, s->batch);
}

void bench_array_churn(bench_result *result) {
    arrays s = choose_sizes();
    bench_plan plan = {churn_with_weir, churn_with_driver, .state = &s, .num_rounds = 21};
    bench_compare(&plan, result);
    verify_arrays(&s);
}

static double release_with_weir(void *state, bench_timer *timer) {
    arrays *s = state;
    weir_array *array = bench_array(s->width, s->height);
    bench_busy_start(&s->busy);
    bench_start(timer);
    weir_release(array);
    double seconds = bench_stop(timer, 1);
    OK(weir_stream_sync(bench.stream));
    return seconds;
}

static double release_with_driver(void *state, bench_timer *timer) {
    arrays *s = state;
    CUarray array = bench_raw_array(s->width, s->height);
    bench_busy_start_raw(&s->busy);
    bench_start(timer);
    CU(ArrayDestroy, array);
    double seconds = bench_stop(timer, 1);
    CU(StreamSynchronize, bench.raw);
    return seconds;
}

void bench_release_busy(bench_result *result) {
    arrays s = choose_sizes();
    bench_busy_open(&s.busy);
    bench_plan plan = {release_with_weir, release_with_driver, .state = &s, .num_rounds = 5};
    bench_compare(&plan, result);
    bench_busy_close(&s.busy);
    verify_arrays(&s);
}
