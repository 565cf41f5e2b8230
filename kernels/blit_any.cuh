/* The blit of any formats, with any filter. A thread writes one pixel in each of its rows. */
#ifndef WEIR_KERNELS_BLIT_ANY_CUH
#define WEIR_KERNELS_BLIT_ANY_CUH

#include "blit_pixels.cuh"
#include "block.cuh"

/* The samples that a filter takes along one axis of a plane. */
struct taps {
    int first, end;
    int low, high; /* Taps outside these repeat the edge. */
    float center;
    float rate; /* The filter's steps for each sample. */
};

/* `center` is on the plane, where the destination has `ratio` samples for each of its own. */
WEIR_DEVICE taps find_taps(uint32_t filter, weir__blit_range range, float center, float ratio) {
    const int low = (int)range.first, end = (int)(range.first + range.count);
    const float width = filter == WEIR_RESIZE_ANTIALIAS && ratio > 1 ? ratio : 1;
    if (filter == WEIR_RESIZE_BICUBIC) {
        const int first = (int)(center + 0.5f) - 2;
        return {first, first + 4, low, end - 1, center, 1};
    }
    /* The other filters drop the taps outside, and the rest then weigh more. */
    return {max((int)(center - width + 0.5f), low),
            min((int)(center + width + 0.5f), end),
            low,
            end - 1,
            center,
            1 / width};
}

/* `span` is the destination's pixels that the sample stands for: 2 for chroma. */
WEIR_DEVICE taps find_taps(uint32_t filter, const weir__blit_axis &axis, uint32_t along, float span,
                           bool is_halved, float shift) {
    if (filter == WEIR_RESIZE_NEAREST) {
        const uint32_t step =
            min(along * axis.from.count / (2 * axis.to.count), axis.from.count - 1);
        const int index = (int)((axis.from.first + step) >> is_halved);
        return {index, index + 1, index, index, (float)index + 0.5f, 1};
    }
    const float ratio = ratio_of(axis);
    const float center = (float)axis.from.first + (float)along * 0.5f * ratio;
    return is_halved ? find_taps(filter, halve(axis.from), center / 2 + shift, ratio * span / 2)
                     : find_taps(filter, axis.from, center, ratio * span);
}

WEIR_DEVICE float weigh(bool is_cubic, const taps &t, int index) {
    const float d = fabsf((float)index + 0.5f - t.center) * t.rate;
    if (!is_cubic)
        return d < 1 ? 1 - d : 0;
    return d < 1 ? (1.25f * d - 2.25f) * d * d + 1 : ((-0.75f * d + 3.75f) * d - 6) * d + 3;
}

/* Channels that are sampled at the same places: all colours, or Y, or U and V. */
struct channels {
    uint32_t count;
    uint32_t first_plane, plane_step;
    uint32_t first_byte, byte_step;
    uint32_t pixel_bytes;
};

WEIR_DEVICE channels channels_of(uint32_t format, bool is_chroma) {
    switch (format) {
    case WEIR_IMAGE_RGB:
    case WEIR_IMAGE_BGR: return {3, 0, 0, 0, 1, 3};
    case WEIR_IMAGE_RGBA:
    case WEIR_IMAGE_BGRA: return {4, 0, 0, 0, 1, 4};
    case WEIR_IMAGE_RGB_PLANAR:
    case WEIR_IMAGE_BGR_PLANAR: return {3, 0, 1, 0, 0, 1};
    case WEIR_IMAGE_P010:
        return is_chroma ? channels{2, 1, 0, 0, 2, 4} : channels{1, 0, 0, 0, 0, 2};
    case WEIR_IMAGE_YUYV:
        return is_chroma ? channels{2, 0, 0, 1, 2, 4} : channels{1, 0, 0, 0, 0, 2};
    case WEIR_IMAGE_I420:
        return is_chroma ? channels{2, 1, 1, 0, 0, 1} : channels{1, 0, 0, 0, 0, 1};
    default: return is_chroma ? channels{2, 1, 0, 0, 1, 2} : channels{1, 0, 0, 0, 0, 1};
    }
}

template <bool IsArray>
WEIR_DEVICE float load_sample(uint64_t row, uint32_t y, uint32_t byte, bool is_wide) {
    if (IsArray)
        return is_wide ? (float)(surf2Dread<uint16_t>(row, (int)byte, (int)y) >> 6)
                       : (float)surf2Dread<uint8_t>(row, (int)byte, (int)y);
    return is_wide ? (float)(*(const uint16_t *)(row + byte) >> 6)
                   : (float)*(const uint8_t *)(row + byte);
}

/* An array's pitch is zero, so its "row" is its surface. */
template <bool IsArray>
WEIR_DEVICE float4 filter_channels(const weir__blit_image &image, const channels &c, bool is_cubic,
                                   const taps &x, const taps &y) {
    const bool is_wide = image.format == WEIR_IMAGE_P010;
    float sums[4] = {0}, total = 0;
    for (int j = y.first; j < y.end; j++) {
        const float down = weigh(is_cubic, y, j);
        const uint32_t row = (uint32_t)min(max(j, y.low), y.high);
        uint64_t rows[4];
        float parts[4] = {0}, part = 0;
        if (down == 0)
            continue;
        UNROLLED for (uint32_t k = 0; k < 4; k++) {
            const uint32_t plane = k < c.count ? c.first_plane + k * c.plane_step : 0;
            rows[k] = image.planes[plane] + (uint64_t)row * image.pitches[plane];
        }
        ROLLED for (int i = x.first; i < x.end; i++) {
            const float across = weigh(is_cubic, x, i);
            const uint32_t byte =
                (uint32_t)min(max(i, x.low), x.high) * c.pixel_bytes + c.first_byte;
            part += across;
            UNROLLED for (uint32_t k = 0; k < 4; k++) if (k < c.count) parts[k] +=
                across * load_sample<IsArray>(rows[k], row, byte + k * c.byte_step, is_wide);
        }
        total += down * part;
        UNROLLED for (uint32_t k = 0; k < 4; k++) sums[k] += down * parts[k];
    }
    const float share = 1 / total;
    return {sums[0] * share, sums[1] * share, sums[2] * share, sums[3] * share};
}

/* The colour at a point of the destination, in half pixels, that the source covers. */
WEIR_DEVICE float4 color_at(const blit_job &job, const yuv_decoder &decoder, uint32_t filter,
                            uint2 point, float span) {
    const weir__blit_image &image = *job.source;
    const bool is_yuv = weir__blit_is_yuv(image.format);
    const uint32_t u =
        within_placed(job.x, image.is_reversed[0], image.is_transposed ? point.y : point.x);
    const uint32_t v =
        within_placed(job.y, image.is_reversed[1], image.is_transposed ? point.x : point.y);
    float4 c = {0, 0, 0, 0};
    float luma = 0;
    ROLLED for (int part = 0; part <= (int)is_yuv; part++) {
        const bool is_short = part && image.format != WEIR_IMAGE_YUYV;
        const taps x = find_taps(filter, job.x, u, span, part, chroma_shift(image.siting, 0));
        const taps y = find_taps(filter, job.y, v, span, is_short, chroma_shift(image.siting, 1));
        const channels which = channels_of(image.format, part);
        const bool is_cubic = filter == WEIR_RESIZE_BICUBIC;
        luma = c.x;
        c = image.is_array ? filter_channels<true>(image, which, is_cubic, x, y)
                           : filter_channels<false>(image, which, is_cubic, x, y);
    }
    if (is_yuv) {
        const float3 rgb = decode(decoder, luma, c.x, c.y);
        return {rgb.x, rgb.y, rgb.z, 255};
    }
    if (image.format == WEIR_IMAGE_GREY)
        return {c.x, c.x, c.x, 255};
    const float alpha = channels_of(image.format, false).count == 4 ? c.w : 255;
    return has_blue_first(image.format) ? float4{c.z, c.y, c.x, alpha}
                                        : float4{c.x, c.y, c.z, alpha};
}

WEIR_DEVICE void store_sample(char *row, uint32_t index, uint32_t type, float value) {
    const uint32_t bits = to_sample(type, value);
    if (type == WEIR_SAMPLE_U8)
        ((uint8_t *)row)[index] = (uint8_t)bits;
    else if (type == WEIR_SAMPLE_F32)
        ((uint32_t *)row)[index] = bits;
    else
        ((uint16_t *)row)[index] = (uint16_t)bits;
}

WEIR_DEVICE void store_color(const weir__blit_params &p, uint32_t x, uint32_t y, float4 c) {
    const uint32_t format = p.dst.format;
    const channels layout = channels_of(format, false);
    float values[4] = {clamp_color(c.x), clamp_color(c.y), clamp_color(c.z), clamp_color(c.w)};
    if (format == WEIR_IMAGE_GREY)
        values[0] = 0.299f * values[0] + 0.587f * values[1] + 0.114f * values[2];
    UNROLLED for (uint32_t k = 0; k < 4; k++) {
        const uint32_t place = k < 3 && has_blue_first(format) ? 2 - k : k;
        if (k < layout.count)
            store_sample(dst_row(p, place * layout.plane_step, y),
                         x * layout.pixel_bytes + place * layout.byte_step, p.type,
                         k < 3 ? values[k] * p.scale[k] + p.offset[k] : values[k]);
    }
}

WEIR_DEVICE void store_yuv(const weir__blit_params &p, uint32_t x, uint32_t y, bool is_chroma,
                           float4 c) {
    const float3 yuv = encode(space_of(p.dst), c);
    const channels layout = channels_of(p.dst.format, true);
    if (!is_chroma) {
        store_sample(dst_row(p, 0, y), x, WEIR_SAMPLE_U8, yuv.x);
        return;
    }
    const uint32_t byte = x / 2 * layout.pixel_bytes;
    store_sample(dst_row(p, 1, y / 2), byte, WEIR_SAMPLE_U8, yuv.y);
    store_sample(dst_row(p, 1 + layout.plane_step, y / 2), byte + layout.byte_step, WEIR_SAMPLE_U8,
                 yuv.z);
}

/* The first pixel of each 2 x 2 also takes the destination's chroma, from where that is sited. */
extern "C" __global__ void blit_any(const __grid_constant__ weir__blit_params p) {
    const uint32_t x = blockIdx.x * WEIR__BLIT_COLUMNS + threadIdx.x;
    if (x >= p.dst.size[0])
        return;
    const blit_job job = plan_job(p);
    const yuv_decoder decoder = decoder_of(*job.source);
    const bool is_yuv = weir__blit_is_yuv(p.dst.format), is_transposed = job.source->is_transposed;
    /* Halving chroma that is not halved yet would alias with any other filter. */
    const bool is_halved =
        weir__blit_is_yuv(job.source->format) && job.source->format != WEIR_IMAGE_YUYV;
    ROLLED for (uint32_t turn = 0; turn < WEIR__BLIT_TURNS && own_row(turn) < p.dst.size[1];
                turn++) {
        const uint32_t y = own_row(turn);
        const bool is_covered =
            covers(job.x, is_transposed ? y : x) && covers(job.y, is_transposed ? x : y);
        ROLLED for (int is_chroma = 0; is_chroma <= (is_yuv && x % 2 == 0 && y % 2 == 0);
                    is_chroma++) {
            const uint2 point = {2 * x + 1 + (is_chroma && chroma_shift(p.dst.siting, 0) == 0),
                                 2 * y + 1 + (is_chroma && chroma_shift(p.dst.siting, 1) == 0)};
            const uint32_t filter =
                is_chroma && !is_halved ? (uint32_t)WEIR_RESIZE_ANTIALIAS : p.filter;
            const float4 color = is_covered
                                     ? color_at(job, decoder, filter, point, is_chroma ? 2 : 1)
                                     : float4{p.fill[0], p.fill[1], p.fill[2], 255};
            if (is_yuv)
                store_yuv(p, x, y, is_chroma, color);
            else
                store_color(p, x, y, color);
        }
    }
}

#endif
