#include "trial.h"

#include <string.h>

#include "support/support.h"

extern const weir_kernels trial_kernels;

enum { BLOCK_THREADS = 128 };

void trial_open(trial_device *device, const weir__driver *cu) {
    CUcontext popped;
    device->cu = cu;
    CU_OK(cu->CtxCreate(&device->context, NULL, 0, 0, 0));
    CU_OK(cu->StreamCreateWithPriority(&device->stream, CU_STREAM_NON_BLOCKING, 0));
    CU_OK(cu->ModuleLoadKernels(&device->module, &trial_kernels));
    CU_OK(cu->ModuleGetFunction(&device->kernel, device->module, "fetch_all"));
    CU_OK(cu->CtxPopCurrent(&popped));
}

void trial_close(trial_device *device) {
    CU_OK(device->cu->CtxDestroy(device->context));
}

static size_t at_least_one(size_t value) {
    return value ? value : 1;
}

static size_t blocks(const trial *what, size_t texels) {
    return (at_least_one(texels) + what->block_size - 1) / what->block_size;
}

/* A copy of one packed level, which lacks only its two ends. */
static CUDA_MEMCPY3D level_copy(const trial *what, unsigned level) {
    const size_t row_bytes = blocks(what, what->array.Width >> level) * what->block_bytes;
    const size_t rows = blocks(what, what->array.Height >> level);
    const size_t slices = what->array.Depth >> (what->shape == WEIR_CPU_3D ? level : 0);
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcPitch = row_bytes,
                           .srcHeight = rows,
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .WidthInBytes = row_bytes,
                           .Height = rows,
                           .Depth = at_least_one(slices)};
}

static size_t bytes_of(CUDA_MEMCPY3D copy) {
    return copy.WidthInBytes * copy.Height * copy.Depth;
}

size_t trial_bytes(const trial *what) {
    size_t total = 0;
    for (unsigned level = 0; level < at_least_one(what->num_levels); level++)
        total += bytes_of(level_copy(what, level));
    return total;
}

static CUresult create_resource(const weir__driver *cu, const trial *what,
                                CUDA_RESOURCE_DESC *out) {
    memset(out, 0, sizeof *out);
    out->resType = what->num_levels ? CU_RESOURCE_TYPE_MIPMAPPED_ARRAY : CU_RESOURCE_TYPE_ARRAY;
    if (!what->num_levels)
        return cu->Array3DCreate(&out->res.array.hArray, &what->array);
    return cu->MipmappedArrayCreate(&out->res.mipmap.hMipmappedArray, &what->array,
                                    what->num_levels);
}

static CUresult fill(const trial_device *device, const trial *what,
                     const CUDA_RESOURCE_DESC *resource, const unsigned char *bytes) {
    CUresult result = CUDA_SUCCESS;
    for (unsigned level = 0; !result && level < at_least_one(what->num_levels); level++) {
        CUDA_MEMCPY3D copy = level_copy(what, level);
        copy.srcHost = bytes;
        copy.dstArray = resource->res.array.hArray;
        if (what->num_levels)
            CU_OK(device->cu->MipmappedArrayGetLevel(&copy.dstArray,
                                                     resource->res.mipmap.hMipmappedArray, level));
        result = device->cu->Memcpy3DAsync(&copy, device->stream);
        bytes += bytes_of(copy);
    }
    return result;
}

static void fetch(const trial_device *device, trial what, CUtexObject texture,
                  const trial_probe *probes, uint32_t count, trial_texel *out) {
    const weir__driver *cu = device->cu;
    CUdeviceptr results;
    CU_OK(cu->MemAlloc(&results, count * (sizeof *out + sizeof *probes)));
    CUdeviceptr inputs = results + count * sizeof *out;
    void *params[] = {&texture, &what.shape, &what.mode, &what.is_integer,
                      &count,   &inputs,     &results};
    CU_OK(cu->MemcpyAsync(inputs, (uintptr_t)probes, count * sizeof *probes, device->stream));
    CU_OK(cu->LaunchKernel(device->kernel, (count + BLOCK_THREADS - 1) / BLOCK_THREADS, 1, 1,
                           BLOCK_THREADS, 1, 1, 0, device->stream, params, NULL));
    CU_OK(cu->MemcpyAsync((uintptr_t)out, results, count * sizeof *out, device->stream));
    CU_OK(cu->StreamSynchronize(device->stream));
    CU_OK(cu->MemFree(results));
}

static CUresult use_resource(const trial_device *device, const trial *what,
                             const CUDA_RESOURCE_DESC *resource, const trial_probe *probes,
                             uint32_t count, trial_texel *out) {
    CUtexObject texture;
    const CUresult result = device->cu->TexObjectCreate(&texture, resource, &what->options,
                                                        what->view.width ? &what->view : NULL);
    if (result != CUDA_SUCCESS)
        return result;
    fetch(device, *what, texture, probes, count, out);
    return device->cu->TexObjectDestroy(texture);
}

CUresult trial_run(const trial_device *device, const trial *what, const void *bytes,
                   const trial_probe *probes, uint32_t count, trial_texel *out) {
    const weir__driver *cu = device->cu;
    CUDA_RESOURCE_DESC resource;
    CUcontext popped;
    CU_OK(cu->CtxPushCurrent(device->context));
    CUresult result = create_resource(cu, what, &resource);
    if (result == CUDA_SUCCESS) {
        result = fill(device, what, &resource, bytes);
        if (result == CUDA_SUCCESS)
            result = use_resource(device, what, &resource, probes, count, out);
        CU_OK(cu->StreamSynchronize(device->stream));
        CU_OK(what->num_levels ? cu->MipmappedArrayDestroy(resource.res.mipmap.hMipmappedArray)
                               : cu->ArrayDestroy(resource.res.array.hArray));
    }
    CU_OK(cu->CtxPopCurrent(&popped));
    return result;
}
