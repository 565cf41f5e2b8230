/*
 * The few functions of nvJPEG and of the driver that the server calls. They are found at run time,
 * so it builds and runs without either. The types and numbers are those of NVIDIA's nvjpeg.h.
 */
#ifndef VIEWSERVER_NVJPEG_H
#define VIEWSERVER_NVJPEG_H

#include <weir/cuda.h>

#include "problem.h"

enum { NVJPEG_BACKEND_DEFAULT = 0, NVJPEG_CSS_444 = 0, NVJPEG_INPUT_RGBI = 5 };

typedef struct CUstream_st *native_stream;
typedef struct nvjpegHandle *nvjpeg_handle;
typedef struct nvjpegEncoderState *nvjpeg_state;
typedef struct nvjpegEncoderParams *nvjpeg_params;

typedef struct nvjpeg_image {
    uintptr_t channels[4]; /* Addresses on the device. */
    size_t pitches[4];
} nvjpeg_image;

/* Both nvjpegDevAllocatorV2_t and nvjpegPinnedAllocatorV2_t. */
typedef struct nvjpeg_allocator {
    int (*allocate)(void *data, void **out, size_t size, native_stream stream);
    int (*free)(void *data, void *address, size_t size, native_stream stream);
    void *data;
} nvjpeg_allocator;

/* Each returns 0 for success, and needs the context to be current, as it is in a native launch. */
typedef struct nvjpeg {
    int (*nvjpegCreateExV2)(int backend, nvjpeg_allocator *device, nvjpeg_allocator *pinned,
                            unsigned flags, nvjpeg_handle *out);
    int (*nvjpegDestroy)(nvjpeg_handle);
    int (*nvjpegEncoderStateCreate)(nvjpeg_handle, nvjpeg_state *out, native_stream);
    int (*nvjpegEncoderStateDestroy)(nvjpeg_state);
    int (*nvjpegEncoderParamsCreate)(nvjpeg_handle, nvjpeg_params *out, native_stream);
    int (*nvjpegEncoderParamsDestroy)(nvjpeg_params);
    int (*nvjpegEncoderParamsSetQuality)(nvjpeg_params, int quality, native_stream);
    int (*nvjpegEncoderParamsSetOptimizedHuffman)(nvjpeg_params, int is_optimized, native_stream);
    int (*nvjpegEncoderParamsSetSamplingFactors)(nvjpeg_params, int subsampling, native_stream);
    int (*nvjpegEncodeImage)(nvjpeg_handle, nvjpeg_state, nvjpeg_params, const nvjpeg_image *source,
                             int format, int width, int height, native_stream);
    int (*nvjpegEncodeRetrieveBitstream)(nvjpeg_handle, nvjpeg_state, unsigned char *out,
                                         size_t *size, native_stream);
    int (*cuStreamSynchronize)(native_stream);
    int (*cuMemAlloc_v2)(void **out, size_t size);
    int (*cuMemFree_v2)(void *address);
    int (*cuMemAllocHost_v2)(void **out, size_t size);
    int (*cuMemFreeHost)(void *address);
} nvjpeg;

/* `device_name` is weir's. The libraries stay loaded for the life of the process. */
bool nvjpeg_load(nvjpeg *out, const char *device_name, problem *why);

#endif
