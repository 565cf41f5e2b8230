#include "encoder.h"

#include <stdlib.h>

#include "parse.h"
#include "profile.h"

/* As image_encode() has them, so that a view looks the same from either encoder. */
enum { QUALITY = 92, SUBSAMPLING = NVJPEG_CSS_444 };

/* What a native launch gets a copy of. */
typedef struct task {
    encoder *owner;
    image header;
    nvjpeg_image source;
    uint8_t *jpeg;
    encoded *out;
} task;

static bool check(int error, const char *name, problem *why) {
    return !error || refuse(why, 500, "%s failed with error %d", name, error);
}

/* For a function that has an encoder `self` and a problem `why`. */
#define CALL(name, ...) check(self->api->name(__VA_ARGS__), #name, why)

static weir_status create(native_stream stream, void *data) {
    const task *job = data;
    encoder *self = job->owner;
    problem *why = &job->out->problem;
    self->allocators[0] = scratch_as_allocator(&self->device_memory);
    self->allocators[1] = scratch_as_allocator(&self->pinned_memory);
    bool is_ok = CALL(nvjpegCreateExV2, NVJPEG_BACKEND_DEFAULT, &self->allocators[0],
                      &self->allocators[1], 0, &self->handle) &&
                 CALL(nvjpegEncoderStateCreate, self->handle, &self->state, stream) &&
                 CALL(nvjpegEncoderParamsCreate, self->handle, &self->params, stream) &&
                 CALL(nvjpegEncoderParamsSetQuality, self->params, QUALITY, stream) &&
                 CALL(nvjpegEncoderParamsSetOptimizedHuffman, self->params, false, stream) &&
                 CALL(nvjpegEncoderParamsSetSamplingFactors, self->params, SUBSAMPLING, stream);
    return is_ok ? WEIR_OK : WEIR_ERR_STEP_FAILED;
}

static weir_status destroy(native_stream stream, void *data) {
    (void)stream;
    encoder *self = data;
    if (self->params)
        self->api->nvjpegEncoderParamsDestroy(self->params);
    if (self->state)
        self->api->nvjpegEncoderStateDestroy(self->state);
    if (self->handle)
        self->api->nvjpegDestroy(self->handle);
    scratch_clear(&self->device_memory);
    scratch_clear(&self->pinned_memory);
    return WEIR_OK;
}

/* Each wait is for this stream alone, and on a worker. */
static weir_status encode(native_stream stream, void *data) {
    const task *job = data;
    encoder *self = job->owner;
    problem *why = &job->out->problem;
    size_t size = 0;
    bool is_ok =
        CALL(nvjpegEncodeImage, self->handle, self->state, self->params, &job->source,
             NVJPEG_INPUT_RGBI, (int)job->header.width, (int)job->header.height, stream) &&
        CALL(cuStreamSynchronize, stream) &&
        CALL(nvjpegEncodeRetrieveBitstream, self->handle, self->state, NULL, &size, stream) &&
        (size <= image_bytes(MAX_VIEW_PIXELS, 1) || refuse(why, 500, "the JPEG is too large")) &&
        CALL(nvjpegEncodeRetrieveBitstream, self->handle, self->state, job->jpeg, &size, stream) &&
        CALL(cuStreamSynchronize, stream);
    if (!is_ok)
        return WEIR_ERR_STEP_FAILED;
    job->out->bytes = profile_embed(&job->header, job->jpeg, size, &job->out->size);
    return job->out->bytes ? WEIR_OK : WEIR_ERR_OUT_OF_MEMORY;
}

static weir_status launch(encoder *self, weir_native_fn run, const image *header, encoded *out) {
    task job = {.owner = self,
                .header = *header,
                .source = {{weir_buffer_get_address(self->rgb)}, {(size_t)3 * header->width}},
                .jpeg = weir_buffer_get_host(self->pinned),
                .out = out};
    void *buffers[] = {self->rgb, self->pinned};
    return weir_native_launch(self->stream,
                              WEIR_NATIVE_LAUNCH_OPTIONS(.label = "nvJPEG", .run = run,
                                                         .data = &job, .size = sizeof job,
                                                         .handles = buffers, .num_handles = 2));
}

weir_status encoder_enqueue(encoder *self, const image *header, encoded *out) {
    /* nvJPEG takes no alpha, and a view has no use for it. */
    weir_image rgba = {WEIR_IMAGE_RGBA, header->width, header->height,
                       .span = weir_span_buffer(self->rgba)};
    weir_image rgb = {WEIR_IMAGE_RGB, header->width, header->height,
                      .span = weir_span_buffer(self->rgb)};
    TRY(weir_blit(self->stream, &rgb, &rgba, 1, NULL));
    return launch(self, encode, header, out);
}

/* A quarter of the full range is already more detail than a photograph has. */
static void fill_with_noise(uint64_t *words, size_t count) {
    uint64_t word = 1;
    for (size_t i = 0; i < count; i++) {
        word ^= word << 13;
        word ^= word >> 7;
        word ^= word << 17;
        words[i] = word & UINT64_C(0x3F3F3F3F3F3F3F3F);
    }
}

/* nvJPEG allocates as it needs to, so the largest view, of noise, makes it allocate all now. */
static weir_status prepare(encoder *self, weir_context *context, encoded *trial) {
    const image largest = {.width = 4096, .height = MAX_VIEW_PIXELS / 4096};
    const size_t size = (size_t)3 * MAX_VIEW_PIXELS;
    TRY(weir_buffer_create(
        context, WEIR_BUFFER_OPTIONS(.label = "RGBA", .size = image_bytes(MAX_VIEW_PIXELS, 1)),
        &self->rgba));
    TRY(weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.label = "RGB", .size = size), &self->rgb));
    void *noise = weir_buffer_get_host(self->pinned);
    fill_with_noise(noise, size / sizeof(uint64_t));
    TRY(weir_copy(self->stream, weir_span_buffer(self->rgb), weir_span_host(noise, size)));
    TRY(launch(self, create, &largest, trial));
    return launch(self, encode, &largest, trial);
}

bool encoder_open(encoder *self, const nvjpeg *api, const device *shared, weir_stream *stream,
                  weir_buffer *pinned, problem *why) {
    *self = (encoder){.api = api,
                      .stream = stream,
                      .pinned = pinned,
                      .device_memory = {api->cuMemAlloc_v2, api->cuMemFree_v2},
                      .pinned_memory = {api->cuMemAllocHost_v2, api->cuMemFreeHost}};
    encoded trial = {0};
    weir_status status = prepare(self, shared->context, &trial);
    if (status != WEIR_OK)
        device_refuse(why, status);
    /* After a failure too, as the work so far writes to `trial`. */
    weir_status ended = weir_stream_sync(stream);
    if (trial.problem.status)
        *why = trial.problem;
    else if (ended != WEIR_OK)
        device_refuse(why, ended);
    free(trial.bytes);
    return status == WEIR_OK && ended == WEIR_OK;
}

void encoder_close(encoder *self) {
    /* A lost context refuses the launch, and the end of the process frees what is left. */
    if (self->api &&
        weir_native_launch(self->stream,
                           WEIR_NATIVE_LAUNCH_OPTIONS(.run = destroy, .data = self)) == WEIR_OK)
        (void)weir_stream_sync(self->stream);
    weir_clear(&self->rgba);
    weir_clear(&self->rgb);
    *self = (encoder){0};
}
