/*
 * Stands in for libnvjpeg.so.13, and for the few functions of libcuda.so.1 that go with it, on the
 * CPU device. It encodes with libjpeg. Like nvJPEG, it frees and allocates when its buffer is too
 * small, and its result is there only once the stream has been waited for.
 *
 * A view of HELD_WIDTH waits in the encoder while the file $RIG_HOLD exists, and one of
 * REFUSED_WIDTH fails. With $FAKE_NO_MEMORY, so does every allocation.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jpeglib.h>

#include "../../../examples/viewserver/nvjpeg.h"

enum { HELD_WIDTH = 78, REFUSED_WIDTH = 66, LARGEST_WIDTH = 4096 };
enum { INVALID_PARAMETER = 2, ALLOCATOR_FAILURE = 5, EXECUTION_FAILED = 6 };

struct nvjpegHandle {
    nvjpeg_allocator device;
};

struct nvjpegEncoderState {
    nvjpeg_allocator device;
    void *buffer;
    size_t buffer_size;
    unsigned char *jpeg;
    unsigned long jpeg_size;
};

struct nvjpegEncoderParams {
    int quality, subsampling, is_optimized;
};

static _Thread_local struct {
    nvjpeg_state from;
    void *to;
} pending_copy;

#define EXPORT(name) __attribute__((visibility("default"))) __typeof__(*((nvjpeg *)0)->name) name
EXPORT(nvjpegCreateExV2);
EXPORT(nvjpegDestroy);
EXPORT(nvjpegEncoderStateCreate);
EXPORT(nvjpegEncoderStateDestroy);
EXPORT(nvjpegEncoderParamsCreate);
EXPORT(nvjpegEncoderParamsDestroy);
EXPORT(nvjpegEncoderParamsSetQuality);
EXPORT(nvjpegEncoderParamsSetOptimizedHuffman);
EXPORT(nvjpegEncoderParamsSetSamplingFactors);
EXPORT(nvjpegEncodeImage);
EXPORT(nvjpegEncodeRetrieveBitstream);
EXPORT(cuStreamSynchronize);
EXPORT(cuMemAlloc_v2);
EXPORT(cuMemFree_v2);
EXPORT(cuMemAllocHost_v2);
EXPORT(cuMemFreeHost);

int nvjpegCreateExV2(int backend, nvjpeg_allocator *device, nvjpeg_allocator *pinned,
                     unsigned flags, nvjpeg_handle *out) {
    if (backend || flags || !pinned || !(*out = malloc(sizeof **out)))
        return INVALID_PARAMETER;
    (*out)->device = *device;
    return 0;
}

int nvjpegDestroy(nvjpeg_handle handle) {
    free(handle);
    return 0;
}

int nvjpegEncoderStateCreate(nvjpeg_handle handle, nvjpeg_state *out, native_stream stream) {
    if (!stream || !(*out = calloc(1, sizeof **out)))
        return INVALID_PARAMETER;
    (*out)->device = handle->device;
    return 0;
}

int nvjpegEncoderStateDestroy(nvjpeg_state state) {
    state->device.free(state->device.data, state->buffer, state->buffer_size, NULL);
    free(state->jpeg);
    free(state);
    return 0;
}

int nvjpegEncoderParamsCreate(nvjpeg_handle handle, nvjpeg_params *out, native_stream stream) {
    if (!handle || !stream || !(*out = malloc(sizeof **out)))
        return INVALID_PARAMETER;
    **out = (struct nvjpegEncoderParams){.quality = 70, .subsampling = -1};
    return 0;
}

int nvjpegEncoderParamsDestroy(nvjpeg_params params) {
    free(params);
    return 0;
}

int nvjpegEncoderParamsSetQuality(nvjpeg_params params, int quality, native_stream stream) {
    params->quality = quality;
    return !stream;
}

int nvjpegEncoderParamsSetOptimizedHuffman(nvjpeg_params params, int is_on, native_stream stream) {
    params->is_optimized = is_on;
    return !stream;
}

int nvjpegEncoderParamsSetSamplingFactors(nvjpeg_params params, int kind, native_stream stream) {
    params->subsampling = kind;
    return !stream;
}

static void compress(nvjpeg_state state, nvjpeg_params params, const nvjpeg_image *source,
                     int width, int height) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct out = {.err = jpeg_std_error(&errors)};
    free(state->jpeg);
    state->jpeg = NULL;
    jpeg_create_compress(&out);
    jpeg_mem_dest(&out, &state->jpeg, &state->jpeg_size);
    out.image_width = (JDIMENSION)width;
    out.image_height = (JDIMENSION)height;
    out.input_components = 3;
    out.in_color_space = JCS_RGB;
    jpeg_set_defaults(&out);
    jpeg_set_quality(&out, params->quality, TRUE);
    out.optimize_coding = params->is_optimized;
    if (params->subsampling == NVJPEG_CSS_444)
        out.comp_info[0].h_samp_factor = out.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&out, TRUE);
    for (int y = 0; y < height; y++) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the CPU device's addresses are the host's.
        JSAMPROW row = (JSAMPROW)(source->channels[0] + (size_t)y * source->pitches[0]);
        jpeg_write_scanlines(&out, &row, 1);
    }
    jpeg_finish_compress(&out);
    jpeg_destroy_compress(&out);
}

int nvjpegEncodeImage(nvjpeg_handle handle, nvjpeg_state state, nvjpeg_params params,
                      const nvjpeg_image *source, int format, int width, int height,
                      native_stream stream) {
    if (!handle || format != NVJPEG_INPUT_RGBI)
        return INVALID_PARAMETER;
    const char *hold = getenv("RIG_HOLD");
    if (width == HELD_WIDTH)
        fputs("holding\n", stderr);
    while (width == HELD_WIDTH && hold && access(hold, F_OK) == 0)
        usleep(1000);
    /* By the width alone, so that a wide strip needs more than the largest view did. */
    size_t size = (size_t)width * 100;
    if (size > state->buffer_size) {
        state->device.free(state->device.data, state->buffer, state->buffer_size, stream);
        if (state->device.allocate(state->device.data, &state->buffer, size, stream) != 0)
            return ALLOCATOR_FAILURE;
        state->buffer_size = size;
    }
    memset(state->buffer, 1, size);
    /* The server's trial at start-up is thrown away, so a row of it will do. */
    compress(state, params, source, width, width == LARGEST_WIDTH ? 1 : height);
    return width == REFUSED_WIDTH ? EXECUTION_FAILED : 0;
}

int nvjpegEncodeRetrieveBitstream(nvjpeg_handle handle, nvjpeg_state state, unsigned char *out,
                                  size_t *size, native_stream stream) {
    if (!handle || !stream || (out && *size < state->jpeg_size))
        return INVALID_PARAMETER;
    *size = state->jpeg_size;
    pending_copy.from = state;
    pending_copy.to = out;
    return 0;
}

int cuStreamSynchronize(native_stream stream) {
    if (pending_copy.to)
        memcpy(pending_copy.to, pending_copy.from->jpeg, pending_copy.from->jpeg_size);
    pending_copy.to = NULL;
    return !stream;
}

int cuMemAlloc_v2(void **out, size_t size) {
    *out = getenv("FAKE_NO_MEMORY") ? NULL : malloc(size);
    return !*out;
}

int cuMemFree_v2(void *address) {
    fputs("freeing\n", stderr);
    free(address);
    return 0;
}

int cuMemAllocHost_v2(void **out, size_t size) {
    return cuMemAlloc_v2(out, size);
}

int cuMemFreeHost(void *address) {
    return cuMemFree_v2(address);
}
