/*
 * Making a module from source in a new process. Each round is a child, which times itself once it
 * has a context. Only weir's cache moves: the driver's and NVRTC's stay as the user has them.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "compile/nvrtc.h"

enum { THREADS = 256, NUM_VALUES = 10000 };

#define BY_HAND "nvrtc"

static const char *const instance = "maths::sum<float, 256>";
static const char text[] =
    "namespace maths {\n"
    "template <class T> __device__ T warp_sum(T value) {\n"
    "    for (int step = 16; step > 0; step /= 2)\n"
    "        value += __shfl_down_sync(0xffffffffu, value, step);\n"
    "    return value;\n"
    "}\n"
    "template <class T, int N> __global__ void sum(T *total, const T *values, unsigned count) {\n"
    "    __shared__ T partial[N / 32];\n"
    "    T own = 0;\n"
    "    for (unsigned i = blockIdx.x * N + threadIdx.x; i < count; i += gridDim.x * N)\n"
    "        own += values[i];\n"
    "    own = warp_sum(own);\n"
    "    if (threadIdx.x % 32 == 0)\n"
    "        partial[threadIdx.x / 32] = own;\n"
    "    __syncthreads();\n"
    "    if (threadIdx.x >= 32)\n"
    "        return;\n"
    "    own = warp_sum(threadIdx.x < N / 32 ? partial[threadIdx.x] : T(0));\n"
    "    if (threadIdx.x == 0)\n"
    "        atomicAdd(total, own);\n"
    "}\n"
    "}\n";

/* The child. */

static void check_kernel(CUfunction function) {
    WEIR_AUTO weir_buffer *buffer = NULL;
    uint32_t count = NUM_VALUES;
    uint64_t expected = 0;
    OK(weir_buffer_create(
        bench.context,
        WEIR_BUFFER_OPTIONS(.size = sizeof(float[1 + NUM_VALUES]), .is_pinned = true), &buffer));
    /* Pinned memory has the same address on the device. */
    float *total = weir_buffer_get_host(buffer);
    float *values = total + 1;
    *total = 0;
    for (size_t i = 0; i < NUM_VALUES; expected += i++ % 7)
        values[i] = (float)(i % 7);
    CU(LaunchKernel, function, 4, 1, 1, THREADS, 1, 1, 0, bench.raw,
       (void *[]){(void *)&total, (void *)&values, &count}, NULL);
    CU(StreamSynchronize, bench.raw);
    bench_expect_count((uint64_t)*total, expected, "the sum");
}

static void stop(bench_timer *timer, bench_result *result) {
    const double seconds = bench_stop(timer, 1);
    result->costs[0] = (bench_cost){seconds, timer->cpu_total};
}

static void make_with_weir(bench_result *result) {
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_kernel *kernel = NULL;
    const weir_source *source =
        WEIR_SOURCE(.text = text, .instances = &instance, .num_instances = 1);
    bench_timer timer = {0};
    CUcontext native;
    CUfunction function;
    CU(CtxPopCurrent, &native);
    bench_start(&timer);
    OK(weir_module_create(bench.context, WEIR_MODULE_OPTIONS(.source = source), &module));
    OK(weir_module_get_kernel(module, instance, &kernel));
    stop(&timer, result);
    CU(CtxPushCurrent, native);
    OK(weir_kernel_get_native(kernel, &function));
    check_kernel(function);
}

/* Off the loader's path, it is found in a Toolkit as weir finds it. May be NULL. */
static void *open_nvrtc(const weir_device_info *device) {
    char name[32];
    snprintf(name, sizeof name, "libnvrtc.so.%u", device->driver_version / 1000);
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    return library || weir__nvrtc_open(device->driver_version, &library) == WEIR_OK ? library
                                                                                    : NULL;
}

/* `types` are those of the function's parameters. */
#define NVRTC(name, types, ...)                                                                    \
    do {                                                                                           \
        int(*function_) types; /* NOLINT(bugprone-macro-parentheses): it has its own. */           \
        *(void **)&function_ = dlsym(library, "nvrtc" #name);                                      \
        if (!function_ || function_(__VA_ARGS__) != 0)                                             \
            bench_fail("nvrtc" #name " failed");                                                   \
    } while (0)

static weir_device_info get_device(void) {
    weir_device_info device = WEIR_OPTIONS_INIT(weir_device_info);
    OK(weir_context_get_info(bench.context, &device));
    return device;
}

static void make_by_hand(bench_result *result) {
    const weir_device_info device = get_device();
    bench_timer timer = {0};
    char option[32];
    void *program;
    size_t size;
    const char *symbol;
    CUmodule module;
    CUfunction function;
    snprintf(option, sizeof option, "-arch=sm_%u%u", device.compute_major, device.compute_minor);
    bench_start(&timer);
    void *library = open_nvrtc(&device);
    if (!library)
        bench_fail("%s", weir_last_error());
    NVRTC(CreateProgram, (void **, const char *, const char *, int, const char **, const char **),
          &program, text, "source.cu", 0, NULL, NULL);
    NVRTC(AddNameExpression, (void *, const char *), program, instance);
    NVRTC(CompileProgram, (void *, int, const char **), program, 1, (const char *[]){option});
    NVRTC(GetLoweredName, (void *, const char *, const char **), program, instance, &symbol);
    NVRTC(GetCUBINSize, (void *, size_t *), program, &size);
    char *cubin = malloc(size);
    NVRTC(GetCUBIN, (void *, char *), program, cubin);
    CU(ModuleLoadData, &module, cubin);
    CU(ModuleGetFunction, &function, module, symbol);
    stop(&timer, result);
    check_kernel(function);
    CU(ModuleUnload, module);
    NVRTC(DestroyProgram, (void **), &program);
    free(cubin);
}

void bench_compile_child(const char *side) {
    const bool is_by_hand = strcmp(side, BY_HAND) == 0;
    bench_result result = {0};
    bench_run("compile_cached", is_by_hand ? make_by_hand : make_with_weir, &result);
    printf("%.9f %.9f\n", result.costs[0].seconds, result.costs[0].cpu_seconds);
}

/* The parent. */

typedef struct children {
    weir_device_info device;
    char **weir_environment;
    double cold_seconds; /* Of weir's first round, which fills the cache. */
} children;

static double run_child(const children *s, const char *side, char **environment,
                        bench_timer *timer) {
    char program[PATH_MAX];
    char answer[128] = "";
    const char *words[] = {program, "--device", s->device.device, "--compile-child", side, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];
    int status;
    pid_t child;
    if (!realpath("/proc/self/exe", program) || pipe2(ends, O_CLOEXEC) != 0)
        bench_fail("cannot prepare a process");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (posix_spawn(&child, program, &actions, NULL, (char *const *)words, environment) != 0)
        bench_fail("cannot start %s", program);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (waitpid(child, &status, 0) != child || status != 0 ||
        read(ends[0], answer, sizeof answer - 1) <= 0)
        bench_fail("the process for %s failed", side);
    close(ends[0]);
    char *rest;
    const double seconds = strtod(answer, &rest);
    timer->cpu_total += strtod(rest, NULL);
    timer->num_operations++;
    return seconds;
}

static double with_weir(void *state, bench_timer *timer) {
    children *s = state;
    const double seconds = run_child(s, "weir", s->weir_environment, timer);
    s->cold_seconds = s->cold_seconds > 0 ? s->cold_seconds : seconds;
    return seconds;
}

static double by_hand(void *state, bench_timer *timer) {
    return run_child(state, BY_HAND, environ, timer);
}

/* This process's, with `cache_home` in place of what it says of weir's cache. */
static char **make_environment(char *cache_home) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **all = (char **)calloc(count + 2, sizeof *all);
    if (!all)
        bench_fail("out of memory");
    all[0] = cache_home;
    for (char **from = environ, **to = all + 1; *from; from++)
        if (!weir__option_value(*from, "XDG_CACHE_HOME=") &&
            !weir__option_value(*from, "WEIR_CACHE_MIB="))
            *to++ = *from;
    return all;
}

static const char *find_obstacle(const weir_device_info *device) {
    CUdevice native;
    int mode;
    if (device->is_cpu)
        return "NVRTC's code needs a GPU";
    CU(CtxGetDevice, &native);
    CU(DeviceGetAttribute, &mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, native);
    if (mode != CU_COMPUTEMODE_DEFAULT)
        return "the GPU's compute mode allows no second process";
    return open_nvrtc(device) ? NULL : "libnvrtc.so was not found";
}

void bench_compile_cached(bench_result *result) {
    char variable[] = "XDG_CACHE_HOME=" P_tmpdir "/weir-bench-XXXXXX";
    char *folder = strchr(variable, '=') + 1;
    children s = {get_device()};
    result->skipped = find_obstacle(&s.device);
    if (!result->skipped && !mkdtemp(folder))
        result->skipped = "no folder can be made in " P_tmpdir;
    if (result->skipped)
        return;
    s.weir_environment = make_environment(variable);
    bench_compare(&(bench_plan){with_weir, by_hand, .state = &s, .num_rounds = 3}, result);
    snprintf(result->note, sizeof result->note, "%.1f ms with weir's cache empty",
             s.cold_seconds * 1e3);
    free((void *)s.weir_environment);
    weir__remove_folder(folder);
}
