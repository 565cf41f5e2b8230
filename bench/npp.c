#include "npp.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { SUPER_SAMPLING = 8 };

static int (*resize)(const void *src, int src_pitch, npp_size src_size, npp_rect src_part,
                     void *dst, int dst_pitch, npp_size dst_size, npp_rect dst_part, int filter,
                     npp_context context);
static npp_context device;

static int attribute(CUdevice_attribute name) {
    int value;
    OK(weir_context_get_attribute(bench.context, (int)name, &value));
    return value;
}

bool bench_npp_find(const char *library, const char *name, void *function) {
    static const char *const places[][2] = {
        {"", ".13"}, {"", ".12"}, {"/usr/local/cuda/lib64/", ""}};
    void *handle = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !handle; i++) {
        char path[64];
        snprintf(path, sizeof path, "%slib%s.so%s", places[i][0], library, places[i][1]);
        handle = dlopen(path, RTLD_NOW);
    }
    void *symbol = handle ? dlsym(handle, name) : NULL;
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

bool bench_npp_load(void) {
    device = (npp_context){
        .num_sms = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .threads_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .threads_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .shared_bytes = (size_t)attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .stream_flags = CU_STREAM_NON_BLOCKING};
    CU(CtxGetDevice, &device.device);
    return bench_npp_find("nppig", "nppiResize_8u_C4R_Ctx", (void *)&resize);
}

npp_context bench_npp_context(CUstream stream) {
    npp_context context = device;
    context.stream = stream;
    return context;
}

void bench_npp_halve(CUstream stream, CUdeviceptr dst, CUdeviceptr src, int dst_width,
                     int dst_height) {
    const int width = 2 * dst_width, height = 2 * dst_height;
    int status = resize((void *)(uintptr_t)src, 4 * width, (npp_size){width, height},
                        (npp_rect){0, 0, width, height}, (void *)(uintptr_t)dst, 4 * dst_width,
                        (npp_size){dst_width, dst_height}, (npp_rect){0, 0, dst_width, dst_height},
                        SUPER_SAMPLING, bench_npp_context(stream));
    if (status != 0)
        bench_fail("NPP's resize failed with %d", status);
}
