/* What both blit kernels do: choose a region, convert colours and store samples. */
#ifndef WEIR_KERNELS_BLIT_PIXELS_CUH
#define WEIR_KERNELS_BLIT_PIXELS_CUH

#include <weir/kernel.h>

#include "blit_params.h"

/* One image of the batch. Without a source, `x.to` and `y.to` are empty. */
struct blit_job {
    const weir__blit_image *source;
    weir__blit_axis x, y;
};

/* The pixels between two edges of a box, within `limit`. A NaN leaves none. */
WEIR_DEVICE weir__blit_range clip(float low, float high, weir__blit_range limit) {
    const float first = fmaxf(floorf(low + 0.5f), (float)limit.first);
    const float end = fminf(floorf(high + 0.5f), (float)(limit.first + limit.count));
    if (!(low < high && first < end))
        return {0, 0};
    return {(uint32_t)first, (uint32_t)(end - first)};
}

WEIR_DEVICE blit_job plan_job(const weir__blit_params &p) {
    const weir_blit_box *box = p.boxes ? (const weir_blit_box *)p.boxes + blockIdx.z : nullptr;
    const float index = box ? box->source : (float)blockIdx.z;
    blit_job job = {p.sources};
    if (!(index >= 0 && index < (float)p.num_sources))
        return job;
    const weir__blit_image *source = job.source = &p.sources[(uint32_t)index];
    job.x.from = {source->first[0], source->count[0]};
    job.y.from = {source->first[1], source->count[1]};
    if (box) {
        job.x.from = clip(box->left, box->right, job.x.from);
        job.y.from = clip(box->top, box->bottom, job.y.from);
    }
    if (job.x.from.count && job.y.from.count)
        weir__blit_place(&p.dst, p.fit, source->is_transposed, &job.x, &job.y);
    return job;
}

WEIR_DEVICE bool covers(const weir__blit_axis &axis, uint32_t pixel) {
    return pixel - axis.to.first < axis.to.count;
}

/* Points of the destination count half pixels, so that a pixel's centre is a whole number. */
WEIR_DEVICE uint32_t within_placed(const weir__blit_axis &axis, bool is_reversed, uint32_t halves) {
    const uint32_t along = halves - 2 * axis.to.first;
    return is_reversed ? 2 * axis.to.count - along : along;
}

/* Pixels of the source for each of the destination. */
WEIR_DEVICE float ratio_of(const weir__blit_axis &axis) {
    return (float)axis.from.count / (float)axis.to.count;
}

/* The shift from half of a luma coordinate to the chroma plane's. */
WEIR_DEVICE float chroma_shift(uint32_t siting, int axis) {
    return siting == WEIR_CHROMA_TOP_LEFT || (siting == WEIR_CHROMA_LEFT && axis == 0) ? 0.25f : 0;
}

WEIR_DEVICE weir__blit_range halve(weir__blit_range range) {
    return {range.first / 2, (range.first + range.count + 1) / 2 - range.first / 2};
}

/* Colours run from 0 to 255, and are not clamped until they are stored. */

/* How an image's Y, U and V stand for colours: red's and blue's shares of luma, and the ranges. */
struct yuv_space {
    float red, blue;
    float black, luma_step, grey, chroma_step;
};

WEIR_DEVICE yuv_space space_of(const weir__blit_image &image) {
    const bool is_601 = image.matrix == WEIR_MATRIX_BT601,
               is_709 = image.matrix == WEIR_MATRIX_BT709;
    const float red = is_601 ? 0.299f : is_709 ? 0.2126f : 0.2627f;
    const float blue = is_601 ? 0.114f : is_709 ? 0.0722f : 0.0593f;
    if (image.format != WEIR_IMAGE_P010)
        return image.is_full_range ? yuv_space{red, blue, 0, 1, 128, 1}
                                   : yuv_space{red, blue, 16, 255.0f / 219, 128, 255.0f / 224};
    return image.is_full_range ? yuv_space{red, blue, 0, 255.0f / 1023, 512, 255.0f / 1023}
                               : yuv_space{red, blue, 64, 255.0f / 876, 512, 255.0f / 896};
}

/* The same as factors, which a thread works out once. */
struct yuv_decoder {
    float black, luma_step, grey;
    float red_by_v, blue_by_u, green_by_u, green_by_v;
};

WEIR_DEVICE yuv_decoder decoder_of(const weir__blit_image &image) {
    const yuv_space s = space_of(image);
    const float red = 2 * (1 - s.red) * s.chroma_step, blue = 2 * (1 - s.blue) * s.chroma_step;
    const float green = -1 / (1 - s.red - s.blue);
    return {s.black, s.luma_step, s.grey, red, blue, green * s.blue * blue, green * s.red * red};
}

WEIR_DEVICE float3 decode(const yuv_decoder &d, float y, float u, float v) {
    y = (y - d.black) * d.luma_step;
    u -= d.grey;
    v -= d.grey;
    return {y + d.red_by_v * v, y + d.green_by_u * u + d.green_by_v * v, y + d.blue_by_u * u};
}

WEIR_DEVICE float3 encode(const yuv_space &s, float4 c) {
    const float y = s.red * c.x + (1 - s.red - s.blue) * c.y + s.blue * c.z;
    return {s.black + y / s.luma_step, s.grey + (c.z - y) / (2 * (1 - s.blue) * s.chroma_step),
            s.grey + (c.x - y) / (2 * (1 - s.red) * s.chroma_step)};
}

WEIR_DEVICE float clamp_color(float value) {
    value = value > 0 ? value : 0;
    return value < 255 ? value : 255;
}

/* A sample's bits. */
WEIR_DEVICE uint32_t to_sample(uint32_t type, float value) {
    const uint32_t bits = __float_as_uint(value);
    switch (type) {
    case WEIR_SAMPLE_U8: return (uint32_t)(clamp_color(value) + 0.5f);
    case WEIR_SAMPLE_F16: return weir_float_to_half(value);
    case WEIR_SAMPLE_BF16: return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    default: return bits;
    }
}

WEIR_DEVICE bool has_blue_first(uint32_t format) {
    return format == WEIR_IMAGE_BGR || format == WEIR_IMAGE_BGRA || format == WEIR_IMAGE_BGR_PLANAR;
}

WEIR_DEVICE bool is_planar(uint32_t format) {
    return format == WEIR_IMAGE_RGB_PLANAR || format == WEIR_IMAGE_BGR_PLANAR;
}

WEIR_DEVICE char *dst_row(const weir__blit_params &p, uint32_t plane, uint32_t y) {
    return (char *)(p.dst.planes[plane] + blockIdx.z * p.image_pitch +
                    (uint64_t)y * p.dst.pitches[plane]);
}

/* A thread's rows are a block's height apart. */
WEIR_DEVICE uint32_t own_row(uint32_t turn) {
    return (blockIdx.y * WEIR__BLIT_TURNS + turn) * WEIR__BLIT_ROWS + threadIdx.y;
}

#endif
