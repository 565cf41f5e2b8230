/* Arrays of ever new sizes, on a device that is never idle. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

typedef struct churn {
    uint32_t most_side;
    uint32_t kernel_ms;
    uint64_t seeds[2]; /* Both sides see the same sizes. */
    weir_buffer *texels;
    weir_stream *load;
    weir_event *load_end;
    CUstream raw_load;
    bench_busy busy;
    uint32_t width, height; /* Of the latest array. */
} churn;

static void pick_size(churn *s, bench_side side) {
    uint32_t numbers[2];
    bench_fill(numbers, sizeof numbers, s->seeds[side]++);
    s->width = 16 + numbers[0] % (s->most_side - 15);
    s->height = 16 + numbers[1] % (s->most_side - 15);
}

/* Untimed. There is one kernel at a time, so that a wait for the device is a wait for one. */
static void keep_busy(churn *s) {
    bool is_done;
    OK(weir_event_query(s->load_end, &is_done));
    if (!is_done)
        return;
    OK(weir_launch(s->load, s->busy.kernel, NULL,
                   WEIR_ARGS(weir_arg_buffer(s->busy.starts), weir_arg_u32(s->kernel_ms))));
    OK(weir_event_record(s->load, s->load_end));
}

static weir_array *create_and_fill(churn *s) {
    weir_array *array = bench_array(s->width, s->height);
    OK(weir_array_copy_from(bench.stream, array, weir_span_buffer(s->texels), NULL));
    return array;
}

static double churn_with_weir(void *state, bench_timer *timer) {
    enum { BATCH = 100 };
    churn *s = state;
    double seconds = 0;
    for (int i = 0; i < BATCH; i++) {
        pick_size(s, BENCH_WEIR);
        keep_busy(s);
        bench_start(timer);
        weir_release(create_and_fill(s));
        seconds += bench_stop(timer, 1);
    }
    OK(weir_context_sync(bench.context));
    return seconds / BATCH;
}

static double churn_with_driver(void *state, bench_timer *timer) {
    enum { BATCH = 4 };
    churn *s = state;
    double seconds = 0;
    CUdeviceptr starts = weir_buffer_get_address(s->busy.starts);
    for (int i = 0; i < BATCH; i++) {
        pick_size(s, BENCH_BASELINE);
        CU(LaunchKernel, s->busy.function, 1, 1, 1, 1, 1, 1, 0, s->raw_load,
           (void *[]){&starts, &s->kernel_ms}, NULL);
        bench_start(timer);
        CUarray array = bench_raw_array(s->width, s->height);
        CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = weir_buffer_get_address(s->texels),
                              .srcPitch = (size_t)s->width * 4,
                              .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                              .dstArray = array,
                              .WidthInBytes = (size_t)s->width * 4,
                              .Height = s->height,
                              .Depth = 1};
        CU(Memcpy3DAsync, &copy, bench.raw);
        CU(ArrayDestroy, array);
        seconds += bench_stop(timer, 1);
    }
    return seconds / BATCH;
}

/* As the driver sees it on a GPU, so that nothing escapes weir's own count. */
static double used_mib(void) {
    weir_context_stats stats = WEIR_OPTIONS_INIT(weir_context_stats);
    OK(weir_context_get_stats(bench.context, &stats));
    size_t free_bytes = 0, total_bytes = stats.device_bytes;
    if (!bench.is_small) {
        PFN_cuMemGetInfo_v3020 get_info;
        void *symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "cuMemGetInfo_v2");
        memcpy(&get_info, &symbol, sizeof get_info);
        bench_check_driver(get_info ? get_info(&free_bytes, &total_bytes) : CUDA_ERROR_NOT_FOUND,
                           "cuMemGetInfo");
    }
    return (double)(total_bytes - free_bytes) / (double)MIB;
}

static void soak(churn *s, const void *texels, bench_result *result) {
    const int count = bench.is_small ? 100 : 10000;
    OK(weir_context_trim(bench.context));
    double base = used_mib(), peaks[2] = {0}, seconds[2] = {0};
    for (int i = 0; i < count; i++) {
        int half = i >= count / 2;
        pick_size(s, BENCH_WEIR);
        keep_busy(s);
        double start = bench_now();
        weir_release(create_and_fill(s));
        seconds[half] += bench_now() - start;
        double used = i % 8 ? 0 : used_mib() - base;
        peaks[half] = used > peaks[half] ? used : peaks[half];
    }
    snprintf(result->note, sizeof result->note,
             "%d arrays, by halves: peak %.0f and %.0f MiB, %.0f and %.0f us each", count, peaks[0],
             peaks[1], seconds[0] * 2e6 / count, seconds[1] * 2e6 / count);

    weir_array *array = create_and_fill(s);
    size_t size = (size_t)s->width * s->height * 4;
    void *read = bench_alloc(size, 0);
    OK(weir_array_copy_to(bench.stream, array, weir_span_host(read, size), NULL));
    OK(weir_context_sync(bench.context));
    bench_expect_bytes(read, texels, size, "the last array");
    weir_release(array);
    free(read);
}

void bench_array_churn_busy(bench_result *result) {
    churn s = {.most_side = bench.is_small ? 128 : 2048,
               .kernel_ms = bench.is_small ? 1 : 10,
               .raw_load = bench_raw_stream()};
    size_t size = (size_t)s.most_side * s.most_side * 4;
    void *texels = bench_alloc(size, 1);
    bench_busy_open(&s.busy);
    OK(weir_stream_create(bench.context, NULL, &s.load));
    OK(weir_event_create(bench.context, NULL, &s.load_end));
    OK(weir_buffer_create(bench.context, WEIR_BUFFER_OPTIONS(.size = size), &s.texels));
    OK(weir_copy(bench.stream, weir_span_buffer(s.texels), weir_span_host(texels, size)));
    OK(weir_stream_sync(bench.stream));

    bench_plan plan = {churn_with_weir, churn_with_driver, .state = &s, .num_rounds = 11};
    bench_compare(&plan, result);
    soak(&s, texels, result);

    CU(StreamDestroy, s.raw_load);
    weir_release(s.load);
    weir_release(s.load_end);
    weir_release(s.texels);
    bench_busy_close(&s.busy);
    free(texels);
}
