/*
 * The harness. A benchmark sets up both sides, hands their rounds to bench_compare(), and then
 * verifies what they computed. Any failure ends the program, so no figure comes from a bad run.
 */
#ifndef WEIR_BENCH_BENCH_H
#define WEIR_BENCH_BENCH_H

#include <weir/uv.h>
#include <weir/weir.h>

#include "driver/driver.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Each is an index. Only some benchmarks have a third side, the limit that the hardware sets. */
typedef enum bench_side { BENCH_WEIR, BENCH_BASELINE, BENCH_LIMIT, BENCH_MAX_SIDES } bench_side;

/* The cost of one operation. */
typedef struct bench_cost {
    double seconds; /* The median of the rounds. */
    /* Of all the process's threads. A mean, because some kernels count CPU time in ticks. */
    double cpu_seconds;
} bench_cost;

typedef struct bench_result {
    bench_cost costs[BENCH_MAX_SIDES];
    double amount; /* For a rate: the bytes or frames in one operation. */
    char note[96];
    const char *skipped; /* Why there are no figures. */
} bench_result;

/* What the benchmark that is running may use. Its context is current, except in weir's rounds. */
typedef struct bench_fixture {
    weir_context *context;
    weir_module *module; /* kernels.cu. */
    weir_stream *stream; /* For weir. Never ask for its native handle: that slows it down. */
    const weir__driver *cu;
    CUstream raw; /* For the baseline. */
    const char *name;
    bool is_small; /* On the CPU device the work shrinks, and the figures only show that it runs. */
    bool is_verbose; /* Details may go to stderr. */
} bench_fixture;
extern bench_fixture bench;

/* harness.c */

void bench_open(const weir_context_options *options, weir_device_info *info);
void bench_load_kernels(void);
void bench_run(const char *name, void (*run)(bench_result *result), bench_result *result);
void bench_close(void);

_Noreturn void bench_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void bench_check(weir_status status);
void bench_check_driver(CUresult result, const char *entry_point);
void bench_check_uv(int error);
#define OK(call) bench_check(call)
#define CU(name, ...) bench_check_driver(bench.cu->name(__VA_ARGS__), "cu" #name)

/* measure.c */

typedef struct bench_timer {
    double start, cpu_start;
    double cpu_total, num_operations; /* Over all rounds so far. */
} bench_timer;

/* Brackets the timed part of a round. The stop returns the seconds that one operation took. */
void bench_start(bench_timer *timer);
double bench_stop(bench_timer *timer, size_t num_operations);

/* One round of one side. Returns the seconds for one operation, and leaves the device idle. */
typedef double (*bench_round_fn)(void *state, bench_timer *timer);

typedef struct bench_plan {
    bench_round_fn weir, baseline, limit;
    void *state;
    size_t num_rounds;
} bench_plan;

/* Warms each side up, then lets them take turns. Returns how many rounds each side ran in all. */
size_t bench_compare(const bench_plan *plan, bench_result *result);

double bench_now(void);
double bench_median(double *values, size_t count); /* Sorts them. */
double bench_p99(double *values, size_t count);    /* Sorts them. */

/* support.c */

/* Ordinary memory whose pages are all mapped already. Each seed gives other bytes. */
void *bench_alloc(size_t size, uint64_t seed);
void bench_fill(void *bytes, size_t size, uint64_t seed);
void bench_expect_bytes(const void *got, const void *want, size_t size, const char *what);
void bench_expect_count(uint64_t got, uint64_t want, const char *what);

/* Sets `uv` up with a weir loop on it. Close any other handles of `uv` before the pair. */
weir_loop *bench_loop_open(uv_loop_t *uv);
void bench_loop_close(weir_loop *loop, uv_loop_t *uv);

CUstream bench_raw_stream(void);
CUgraphExec bench_raw_end_capture(CUstream stream);
weir_graph_exec *bench_end_capture(weir_stream *stream);

/* Times `count` launches on the fixture's stream, and then waits for them. */
double bench_time_launches(weir_graph_exec *exec, size_t count, bench_timer *timer);

/* Arrays of RGBA8 texels, and the driver's own copies between them and packed host memory. */
weir_array *bench_array(uint32_t width, uint32_t height);
CUarray bench_raw_array(uint32_t width, uint32_t height);
void bench_raw_upload(CUstream stream, CUarray array, const void *src, uint32_t width,
                      uint32_t height);
void bench_raw_download(CUstream stream, CUarray array, void *dst, uint32_t width, uint32_t height);

/* A one-thread kernel with a buffer and a texture argument, which counts each side's launches. */
enum { BENCH_TALLY_STEP = 3 }; /* What one launch adds. */
typedef struct bench_tally {
    weir_kernel *kernel;
    weir_texture *texture;
    weir_buffer *counter;
    CUfunction function;
    CUtexObject raw_texture;
    CUdeviceptr raw_counter;
} bench_tally;
void bench_tally_open(bench_tally *tally);
void bench_tally_launch(bench_tally *tally);
void bench_tally_launch_raw(bench_tally *tally);
void bench_tally_close(bench_tally *tally, size_t launches_of_each_side);

/* A kernel that keeps a stream busy. Each start returns once it is running. */
typedef struct bench_busy {
    weir_kernel *kernel;
    weir_buffer *starts; /* Pinned. */
    CUfunction function;
    uint32_t milliseconds; /* 100 on a GPU, unless the benchmark changes it. */
    uint32_t num_launches;
} bench_busy;
void bench_busy_open(bench_busy *busy);
void bench_busy_start(bench_busy *busy);
void bench_busy_start_raw(bench_busy *busy);
void bench_busy_close(bench_busy *busy);

/* The benchmarks, which main.c lists. */

void bench_tensor(bench_result *result);
void bench_tensor_pinned(bench_result *result);
void bench_tensor_malloc(bench_result *result);
void bench_launch(bench_result *result);
void bench_graph_launch(bench_result *result);
void bench_replay(bench_result *result);
void bench_rebind(bench_result *result);
void bench_graph_edges(bench_result *result);
void bench_graph_import(bench_result *result);
void bench_graph_lower(bench_result *result);
void bench_graph_bind(bench_result *result);
void bench_graph_disable(bench_result *result);
void bench_graph_edit(bench_result *result);
void bench_array_churn(bench_result *result);
void bench_array_copy(bench_result *result);
void bench_release_busy(bench_result *result);
void bench_frames(bench_result *result);
void bench_frames_tuned(bench_result *result);
void bench_frames_pinned(bench_result *result);
void bench_host_step(bench_result *result);
void bench_host_parallel(bench_result *result);
void bench_notify(bench_result *result);
void bench_upload(bench_result *result);
void bench_download(bench_result *result);
void bench_copy_worst(bench_result *result);
void bench_copy_call(bench_result *result);
void bench_idle_wait(bench_result *result);
void bench_array_churn_busy(bench_result *result);
void bench_mipgen(bench_result *result);
void bench_mipgen_worst(bench_result *result);
void bench_partition(bench_result *result);
void bench_bystander(bench_result *result);
void bench_io_parallel(bench_result *result);
void bench_loop_lag(bench_result *result);
void bench_stream_churn(bench_result *result);
void bench_compile_cached(bench_result *result);
void bench_cpu_barrier(bench_result *result);

/* A process that bench_compile_cached() has started. It runs one round, and prints the times. */
void bench_compile_child(const char *side);

#endif
