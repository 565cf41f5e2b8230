/* What the CPU device refuses, where a GPU may refuse, garble or get away with it. */
#include <string.h>

#include "raw.h"

static const CUDA_ARRAY3D_DESCRIPTOR small_array = {4, 4, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4};

static CUDA_RESOURCE_DESC array_resource(void) {
    return (CUDA_RESOURCE_DESC){CU_RESOURCE_TYPE_ARRAY, {.array = {raw_array(small_array)}}};
}

TEST(calls_fail_without_a_current_context) {
    CUcontext context;
    CUdeviceptr memory;
    CU_OK(t.cu->CtxPopCurrent(&context));
    const CUresult allocated = t.cu->MemAlloc(&memory, 4);
    const CUresult filled = t.cu->MemsetD8Async(ADDRESS(raw.words), 1, 1, raw.a);
    CU_OK(t.cu->CtxPushCurrent(context));
    CU_FAILS(INVALID_CONTEXT, allocated);
    CU_FAILS(INVALID_CONTEXT, filled);
}

TEST(a_texture_belongs_to_its_context_and_a_launch_to_its_stream) {
    CUtexObject texture = raw_texture(array_resource(), (CUDA_TEXTURE_DESC){0});
    CUcontext other;
    CU_OK(t.cu->CtxCreate(&other, NULL, 0, 0, 0));
    const CUresult destroyed = t.cu->TexObjectDestroy(texture);
    const CUresult launched = raw_append(raw.a, 1);
    CU_OK(t.cu->CtxDestroy(other));
    CU_FAILS(INVALID_VALUE, destroyed);
    CU_OK(launched);
}

TEST(a_destroyed_handle_is_an_error) {
    CUevent event;
    CU_OK(t.cu->EventCreate(&event, 0));
    raw_begin_capture(raw.a);
    CU_OK(t.cu->EventRecordWithFlags(event, raw.a, CU_EVENT_RECORD_EXTERNAL));
    CUgraphExec exec = raw_instantiate(raw_end_capture(raw.a));
    CU_OK(t.cu->EventDestroy(event));
    CU_FAILS(INVALID_HANDLE, t.cu->EventQuery(event));
    CU_FAILS(INVALID_HANDLE, t.cu->EventDestroy(event));
    CU_FAILS(INVALID_HANDLE, t.cu->GraphLaunch(exec, raw.a));
}

TEST(allocations_count_against_the_total) {
    size_t total;
    CUdeviceptr first;
    CUdeviceptr second;
    CU_OK(t.cu->DeviceTotalMem(&total, 0));
    CU_OK(t.cu->MemAlloc(&first, 64 << 20));
    CU_FAILS(OUT_OF_MEMORY, t.cu->MemAlloc(&second, total - (32 << 20)));
    CU_FAILS(OUT_OF_MEMORY, t.cu->MemAlloc(&second, SIZE_MAX));
    CU_OK(t.cu->MemFree(first));
    CU_FAILS(INVALID_VALUE, t.cu->MemFree(first));
}

TEST(copies_and_fills_stay_inside_their_allocations) {
    CUdeviceptr memory = raw_device_memory(100);
    assert_int_equal(memory % 512, 0);
    assert_int_equal(ADDRESS(raw.words) % 4096, 0);
    CU_OK(t.cu->MemcpyAsync(memory + 1, ADDRESS(raw.words), 99, raw.a));
    CU_FAILS(INVALID_VALUE, t.cu->MemcpyAsync(memory + 1, ADDRESS(raw.words), 100, raw.a));
    CU_FAILS(INVALID_VALUE, t.cu->MemcpyAsync(ADDRESS(raw.words), memory - 1, 2, raw.a));
    CU_FAILS(INVALID_VALUE, t.cu->MemsetD32Async(memory, 0, 26, raw.a));
    CU_FAILS(INVALID_VALUE, t.cu->MemsetD32Async(memory + 2, 0, 1, raw.a));
    CU_FAILS(INVALID_VALUE, t.cu->MemsetD32Async(memory, 0, SIZE_MAX / 4 + 2, raw.a));
}

TEST(each_field_of_a_3d_copy_is_checked) {
    const CUDA_MEMCPY3D good = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                                .srcDevice = raw_device_memory(64),
                                .srcPitch = 16,
                                .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                .dstArray = raw_array(small_array),
                                .WidthInBytes = 12,
                                .Height = 4,
                                .Depth = 1};
#define WITH(field, value)                                                                         \
    { offsetof(CUDA_MEMCPY3D, field), value }
    static const struct {
        size_t offset;
        size_t value;
    } flaws[] = {WITH(dstXInBytes, 2), WITH(dstXInBytes, 8), WITH(dstY, 1),
                 WITH(dstY, SIZE_MAX), WITH(dstZ, 1),        WITH(dstLOD, 1),
                 WITH(srcPitch, 8),    WITH(srcPitch, 20),   WITH(srcHeight, 3),
                 WITH(srcXInBytes, 8), WITH(srcY, SIZE_MAX), WITH(WidthInBytes, 10)};
#undef WITH
    CU_OK(t.cu->Memcpy3DAsync(&good, raw.a));
    for (size_t i = 0; i < sizeof flaws / sizeof *flaws; i++) {
        CUDA_MEMCPY3D bad = good;
        memcpy((char *)&bad + flaws[i].offset, &flaws[i].value, sizeof(size_t));
        if (t.cu->Memcpy3DAsync(&bad, raw.a) != CUDA_ERROR_INVALID_VALUE)
            fail_msg("flaw %zu was not refused", i);
    }
}

TEST(a_pageable_copy_is_done_on_return_and_cannot_be_captured) {
    CUdeviceptr memory = raw_device_memory(4);
    uint32_t pageable = 0;
    CU_OK(t.cu->MemsetD32Async(memory, 5, 1, raw.a));
    CU_OK(t.cu->MemcpyAsync(ADDRESS(&pageable), memory, 4, raw.a));
    assert_int_equal(pageable, 5);
    raw_begin_capture(raw.a);
    CU_FAILS(STREAM_CAPTURE_UNSUPPORTED, t.cu->MemcpyAsync(ADDRESS(&pageable), memory, 4, raw.a));
}

TEST(memory_operations_need_pinned_memory) {
    uint32_t pageable = 0;
    CUstreamBatchMemOpParams op = {
        .writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, ADDRESS(&pageable)}};
    CU_FAILS(INVALID_VALUE, t.cu->StreamBatchMemOp(raw.a, 1, &op, 0));
}

TEST(launch_dimensions_are_checked) {
    static const unsigned bad[][6] = {{0, 1, 1, 1, 1, 1},
                                      {1, 65536, 1, 1, 1, 1},
                                      {1, 1, 1, 1, 0, 1},
                                      {1, 1, 1, 1, 1, 65},
                                      {1, 1, 1, 33, 32, 1}};
    CUfunction function = raw_function("append");
    void *params[] = {&raw.words, &(uint32_t){1}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        const unsigned *n = bad[i];
        CU_FAILS(INVALID_VALUE, t.cu->LaunchKernel(function, n[0], n[1], n[2], n[3], n[4], n[5], 0,
                                                   raw.a, params, NULL));
    }
}

TEST(gpu_code_is_not_supported) {
    CUmodule module;
    CU_FAILS(NOT_SUPPORTED, t.cu->ModuleLoadData(&module, ".version 8.0"));
}

TEST(samplers_and_surfaces_that_hardware_would_garble_are_refused) {
    const CUDA_RESOURCE_DESC resource = array_resource();
    const CUDA_RESOURCE_DESC mipmap = {CU_RESOURCE_TYPE_MIPMAPPED_ARRAY,
                                       {.mipmap = {raw_mipmap(small_array, 2)}}};
    const CUDA_TEXTURE_DESC filtered_integers = {.filterMode = CU_TR_FILTER_MODE_LINEAR,
                                                 .flags = CU_TRSF_READ_AS_INTEGER};
    unsigned long long id;
    CU_FAILS(INVALID_VALUE, t.cu->TexObjectCreate(&id, &resource, &filtered_integers, NULL));
    CU_FAILS(INVALID_VALUE, t.cu->TexObjectCreate(&id, &mipmap, &(CUDA_TEXTURE_DESC){0}, NULL));
    CU_FAILS(INVALID_VALUE, t.cu->SurfObjectCreate(&id, &resource));
}

static void query_stream(void *result) {
    *(CUresult *)result = t.cu->StreamQuery(raw.b);
}

TEST(a_host_function_cannot_call_the_driver) {
    static CUresult result;
    CU_OK(t.cu->LaunchHostFunc(raw.a, query_stream, &result));
    CU_OK(t.cu->StreamSynchronize(raw.a));
    CU_FAILS(NOT_PERMITTED, result);
}

TEST_MAIN(RAW_CASE(calls_fail_without_a_current_context),
          RAW_CASE(a_texture_belongs_to_its_context_and_a_launch_to_its_stream),
          RAW_CASE(a_destroyed_handle_is_an_error), RAW_CASE(allocations_count_against_the_total),
          RAW_CASE(copies_and_fills_stay_inside_their_allocations),
          RAW_CASE(each_field_of_a_3d_copy_is_checked),
          RAW_CASE(a_pageable_copy_is_done_on_return_and_cannot_be_captured),
          RAW_CASE(memory_operations_need_pinned_memory), RAW_CASE(launch_dimensions_are_checked),
          RAW_CASE(gpu_code_is_not_supported),
          RAW_CASE(samplers_and_surfaces_that_hardware_would_garble_are_refused),
          RAW_CASE(a_host_function_cannot_call_the_driver))
