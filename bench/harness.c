/* The fixture's life, and failure. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"
#include "bench_kernels.h"

bench_fixture bench;

void bench_fail(const char *format, ...) {
    fputs("weir-bench: ", stderr);
    if (bench.name)
        fprintf(stderr, "%s: ", bench.name);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void bench_check(weir_status status) {
    if (status != WEIR_OK)
        bench_fail("%s (%s)", weir_last_error(), weir_status_name(status));
}

void bench_check_driver(CUresult result, const char *entry_point) {
    if (result != CUDA_SUCCESS)
        bench_fail("%s failed with %s", entry_point, weir__driver_error_name(bench.cu, result));
}

void bench_check_uv(int error) {
    if (error)
        bench_fail("libuv: %s", uv_strerror(error));
}

void bench_open(const weir_context_options *options, weir_device_info *info) {
    OK(weir_context_create(options, &bench.context));
    OK(weir_context_get_info(bench.context, info));
    const char *why = NULL;
    bench.cu = info->is_cpu ? weir__driver_cpu() : weir__driver_cuda(&why);
    if (!bench.cu)
        bench_fail("%s", why);
    bench.is_small = info->is_cpu;
}

void bench_load_kernels(void) {
    OK(weir_module_create(bench.context, WEIR_MODULE_OPTIONS(.kernels = &bench_kernels),
                          &bench.module));
}

void bench_run(const char *name, void (*run)(bench_result *result), bench_result *result) {
    CUcontext native;
    bench.name = name;
    OK(weir_context_get_native(bench.context, &native));
    CU(CtxPushCurrent, native);
    OK(weir_stream_create(bench.context, NULL, &bench.stream));
    bench.raw = bench_raw_stream();

    run(result);

    CU(StreamDestroy, bench.raw);
    weir_clear(&bench.stream);
    CU(CtxPopCurrent, &native);
    /* Or weir might free this benchmark's memory in the middle of the next. */
    OK(weir_context_trim(bench.context));
    bench.name = NULL;
}

void bench_close(void) {
    weir_clear(&bench.module);
    weir_clear(&bench.context);
    weir_wait_for_teardown();
}
