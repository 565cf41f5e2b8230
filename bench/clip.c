#include "clip.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BAR_COLOUR = 114 };

static const float means[3] = {0.485F, 0.456F, 0.406F}, deviations[3] = {0.229F, 0.224F, 0.225F};

/* A half's own rounding is up to 0.06 of a step. A shift by half a pixel is 0.58. */
static const double tolerance = 0.25;

float clip_normalise(float colour, size_t channel) {
    return (colour / 255 - means[channel]) / deviations[channel];
}

/* Both are for the normal halves, which are all that a tensor has, and take the rest roughly. */
uint16_t clip_to_half(float value) {
    const float scaled = fabsf(value) * 0x1p-112F;
    uint32_t bits;
    memcpy(&bits, &scaled, sizeof bits);
    return (uint16_t)((value < 0 ? 0x8000U : 0) | (bits + 0x1000) >> 13);
}

static float from_half(uint16_t half) {
    const uint32_t bits = (half & 0x8000U) << 16 | (((half & 0x7fffU) << 13) + (112U << 23));
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rises and falls by 1 at each step. Libraries that place samples differently then agree nearly. */
static uint8_t wave(size_t at, size_t low, size_t range) {
    at %= 2 * range;
    return (uint8_t)(low + (at < range ? at : 2 * range - at));
}

static void draw_frame(const clip *c, size_t index) {
    uint8_t *at = c->frames + index * c->frame_bytes;
    for (size_t y = 0; y < c->height; y++)
        for (size_t x = 0; x < c->width; x++)
            *at++ = wave(x + y + 37 * index, 16, 219);
    for (size_t y = 0; y < c->height / 2; y++)
        for (size_t x = 0; x < c->width / 2; x++) {
            *at++ = wave(x + 23 * index, 64, 128);
            *at++ = wave(y + 41 * index, 72, 112);
        }
}

/* Bilinear, where the first sample lies at 0. A shrinking by 3 needs no clamp at the edges. */
static float sample(const uint8_t *plane, size_t pitch, size_t step, float x, float y) {
    const size_t column = (size_t)x, row = (size_t)y;
    const uint8_t *above = plane + row * pitch + column * step, *below = above + pitch;
    const float right = x - (float)column, down = y - (float)row;
    const size_t next = right > 0 ? step : 0;
    return (1 - down) * ((1 - right) * (float)above[0] + right * (float)above[next]) +
           down * ((1 - right) * (float)below[0] + right * (float)below[next]);
}

static void compute_picture(const clip *c, size_t index) {
    const uint8_t *luma = c->frames + index * c->frame_bytes;
    const uint8_t *chroma = luma + (size_t)c->width * c->height;
    const size_t area = (size_t)c->side * c->rows;
    const float ratio = (float)c->width / (float)c->side;
    float *out = c->colours + index * 3 * area;
    for (size_t row = 0; row < c->rows; row++)
        for (size_t column = 0; column < c->side; column++, out++) {
            const float x = ((float)column + 0.5F) * ratio - 0.5F;
            const float y = ((float)row + 0.5F) * ratio - 0.5F;
            const float grey = (sample(luma, c->width, 1, x, y) - 16) * 255 / 219;
            const float u = (sample(chroma, c->width, 2, x / 2, y / 2 - 0.25F) - 128) * 255 / 224;
            const float v =
                (sample(chroma + 1, c->width, 2, x / 2, y / 2 - 0.25F) - 128) * 255 / 224;
            const float rgb[3] = {grey + 1.5748F * v, grey - 0.187324F * u - 0.468124F * v,
                                  grey + 1.8556F * u};
            for (size_t i = 0; i < 3; i++)
                out[i * area] = rgb[i] < 0 ? 0 : rgb[i] > 255 ? 255 : rgb[i];
        }
}

void clip_open(clip *c) {
    *c = bench.is_small ? (clip){.num_frames = 2, .width = 96, .height = 54}
                        : (clip){.num_frames = CLIP_MAX_FRAMES, .width = 1920, .height = 1080};
    c->side = c->width / 3;
    c->rows = c->height / 3;
    c->top = (c->side - c->rows) / 2;
    c->frame_bytes = (size_t)c->width * c->height * 3 / 2;
    c->batch_bytes = c->num_frames * c->frame_bytes;
    c->tensor_bytes = sizeof(uint16_t) * c->num_frames * 3 * c->side * c->side;
    c->frames = bench_alloc(c->batch_bytes, 0);
    c->colours = bench_alloc(sizeof(float) * c->num_frames * 3 * c->side * c->rows, 0);
    for (size_t i = 0; i < c->num_frames; i++) {
        draw_frame(c, i);
        compute_picture(c, i);
    }
}

void clip_close(clip *c) {
    free(c->frames);
    free(c->colours);
}

void clip_fill_bars(const clip *c, uint16_t *tensor) {
    for (size_t plane = 0; plane < (size_t)c->num_frames * 3; plane++) {
        const uint16_t bar = clip_to_half(clip_normalise(BAR_COLOUR, plane % 3));
        for (size_t i = 0; i < (size_t)c->side * c->side; i++)
            *tensor++ = bar;
    }
}

double clip_measure_error(const clip *c, const uint16_t *tensor) {
    const float *picture = c->colours;
    float worst = 0;
    for (size_t plane = 0; plane < (size_t)c->num_frames * 3; plane++) {
        const float scale = 255 * deviations[plane % 3], offset = 255 * means[plane % 3];
        for (size_t row = 0; row < c->side; row++) {
            const bool is_bar = row < c->top || row >= c->top + c->rows;
            for (size_t column = 0; column < c->side; column++) {
                const float want = is_bar ? (float)BAR_COLOUR : *picture++;
                const float error = fabsf(from_half(*tensor++) * scale + offset - want);
                worst = error > worst ? error : worst;
            }
        }
    }
    return worst;
}

weir_buffer *clip_buffer(size_t size) {
    weir_buffer *buffer;
    OK(weir_buffer_create(bench.context, WEIR_BUFFER_OPTIONS(.size = size, .is_zeroed = true),
                          &buffer));
    return buffer;
}

void clip_blit(const clip *c, weir_stream *stream, weir_buffer *tensor, weir_span frames) {
    weir_image sources[CLIP_MAX_FRAMES];
    for (size_t i = 0; i < c->num_frames; i++)
        sources[i] =
            (weir_image){.format = WEIR_IMAGE_NV12,
                         .width = c->width,
                         .height = c->height,
                         .span = weir_span_slice(frames, i * c->frame_bytes, c->frame_bytes),
                         .matrix = WEIR_MATRIX_BT709};
    const weir_image dst = {.format = WEIR_IMAGE_RGB_PLANAR,
                            .width = c->side,
                            .height = c->side,
                            .type = WEIR_SAMPLE_F16,
                            .span = weir_span_buffer(tensor)};
    weir_blit_options options = *WEIR_BLIT_OPTIONS(.fit = WEIR_FIT_LETTERBOX);
    for (size_t i = 0; i < 3; i++) {
        options.fill[i] = BAR_COLOUR;
        options.scale[i] = 1 / (255 * deviations[i]);
        options.offset[i] = clip_normalise(0, i);
    }
    OK(weir_blit(stream, &dst, sources, c->num_frames, &options));
}

void clip_verify(const clip *c, weir_stream *stream, weir_buffer *tensor) {
    uint16_t *got = bench_alloc(c->tensor_bytes, 0);
    OK(weir_copy(stream, weir_span_host(got, c->tensor_bytes), weir_span_buffer(tensor)));
    OK(weir_stream_sync(stream));
    const double error = clip_measure_error(c, got);
    free(got);
    if (error > tolerance)
        bench_fail("weir's tensor is wrong by %.2f steps of a colour", error);
}
