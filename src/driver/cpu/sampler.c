/*
 * The texture unit. A fetch chooses its levels, turns each coordinate into two texels and a weight,
 * and blends what the format's decoder gives. Weights have 8 fraction bits, as in the hardware.
 */
#include "driver/cpu/sampler.h"

#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { WEIGHT_BITS = 8, WEIGHT_ONE = 1 << WEIGHT_BITS, BORDER = -1 };

/* Where a fetch falls along one axis. */
typedef struct taps {
    int64_t index[2]; /* Texels, or BORDER. */
    int32_t weight;   /* Of the second. */
} taps;

/* Rounds down, with NaN as 0, and with a bound that keeps later arithmetic from overflowing. */
static inline int64_t to_integer(double value) {
    const double bound = 0x1p48;
    if (!(value > -bound && value < bound))
        return (int64_t)bound * ((value > 0) - (value < 0));
    const int64_t truncated = (int64_t)value;
    return truncated - (value < (double)truncated);
}

static int64_t modulo(int64_t value, int64_t period) {
    const int64_t rest = value % period;
    return rest < 0 ? rest + period : rest;
}

static int64_t address_outside(int64_t index, int64_t size, CUaddress_mode mode) {
    switch (mode) {
    case CU_TR_ADDRESS_MODE_WRAP: return modulo(index, size);
    case CU_TR_ADDRESS_MODE_CLAMP: return index < 0 ? 0 : size - 1;
    case CU_TR_ADDRESS_MODE_MIRROR:
        index = modulo(index, 2 * size);
        return index < size ? index : 2 * size - 1 - index;
    default: return BORDER;
    }
}

static inline int64_t address(int64_t index, int64_t size, CUaddress_mode mode) {
    return (uint64_t)index < (uint64_t)size ? index : address_outside(index, size, mode);
}

static inline __attribute__((always_inline)) taps
find_taps(const cpu_sampler *sampler, const cpu_image *level, unsigned axis, float at) {
    const int64_t size = (int64_t)level->size[axis];
    const CUaddress_mode mode = sampler->address_modes[axis];
    const double x = sampler->is_normalized ? (double)at * (double)size : at;
    if (!sampler->is_linear) {
        const int64_t index = address(to_integer(x), size, mode);
        return (taps){{index, index}};
    }
    const int64_t fixed = to_integer((x - 0.5) * WEIGHT_ONE + 0.5);
    const int64_t first = fixed >> WEIGHT_BITS;
    return (taps){{address(first, size, mode), address(first + 1, size, mode)},
                  (int32_t)(fixed & (WEIGHT_ONE - 1))};
}

/* Bit `axis` of `corner` picks the tap along that axis. */
static cpu_texel read_corner(const cpu_sampler *sampler, const cpu_image *level, const taps axes[3],
                             unsigned corner) {
    size_t at[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        const int64_t index = axes[axis].index[corner >> axis & 1];
        if (index == BORDER)
            return sampler->border;
        at[axis] = (size_t)index;
    }
    cpu_texel texel = sampler->blank;
    sampler->decode(level, at, &texel);
    return texel;
}

static void sample_any(const cpu_sampler *sampler, const cpu_image *level, const float at[3],
                       cpu_texel *out) {
    taps axes[3] = {0};
    for (unsigned axis = 0; axis < sampler->num_axes; axis++)
        axes[axis] = find_taps(sampler, level, axis, at[axis]);
    if ((axes[0].weight | axes[1].weight | axes[2].weight) == 0) {
        *out = read_corner(sampler, level, axes, 0);
        return;
    }
    double sum[4] = {0};
    for (unsigned corner = 0; corner < 1U << sampler->num_axes; corner++) {
        int32_t weight = 1;
        for (unsigned axis = 0; axis < 3; axis++)
            weight *= corner >> axis & 1 ? axes[axis].weight : WEIGHT_ONE - axes[axis].weight;
        /* A texel with no weight must not spread its infinity or NaN. */
        if (weight == 0)
            continue;
        const cpu_texel texel = read_corner(sampler, level, axes, corner);
        for (int i = 0; i < 4; i++)
            sum[i] += (double)texel.f[i] * weight;
    }
    for (int i = 0; i < 4; i++)
        out->f[i] = (float)(sum[i] / (WEIGHT_ONE * WEIGHT_ONE * WEIGHT_ONE));
}

static inline cpu_float4 load_rgba8(const unsigned char *row, int64_t x) {
    const unsigned char *texel = row + 4 * x;
#ifdef __SSE2__
    int32_t bits;
    memcpy(&bits, texel, sizeof bits);
    const __m128i zero = _mm_setzero_si128();
    return _mm_cvtepi32_ps(
        _mm_unpacklo_epi16(_mm_unpacklo_epi8(_mm_cvtsi32_si128(bits), zero), zero));
#else
    return (cpu_float4){texel[0], texel[1], texel[2], texel[3]};
#endif
}

static inline cpu_float4 blend(cpu_float4 first, cpu_float4 second, int32_t weight) {
    const float share = (float)weight / WEIGHT_ONE;
    return first * (1 - share) + second * share;
}

/* The common image. Its sums fit in 24 bits, so only the last division rounds. */
static void sample_rgba8_2d(const cpu_sampler *sampler, const cpu_image *level, const float at[3],
                            cpu_texel *out) {
    const taps x = find_taps(sampler, level, 0, at[0]);
    const taps y = find_taps(sampler, level, 1, at[1]);
    if ((x.index[0] | x.index[1] | y.index[0] | y.index[1]) == BORDER) {
        sample_any(sampler, level, at, out);
        return;
    }
    const unsigned char *upper = weir__cpu_row(level, (size_t)y.index[0], 0);
    const unsigned char *lower = weir__cpu_row(level, (size_t)y.index[1], 0);
    cpu_float4 colour = load_rgba8(upper, x.index[0]);
    if (sampler->is_linear)
        colour =
            blend(blend(colour, load_rgba8(upper, x.index[1]), x.weight),
                  blend(load_rgba8(lower, x.index[0]), load_rgba8(lower, x.index[1]), x.weight),
                  y.weight);
    colour /= (float)UINT8_MAX;
    out->vector = colour;
}

/* NaN gives `low`. */
static inline float clamp(float value, float low, float high) {
    value = value > low ? value : low;
    return value < high ? value : high;
}

static void sample_lod(const cpu_sampler *sampler, const float at[3], float lod, cpu_texel *out) {
    lod = clamp(lod + sampler->lod_bias, sampler->min_lod, sampler->max_lod);
    const int32_t fixed = (int32_t)(lod * (2 * WEIGHT_ONE)); /* With a bit to round by. */
    const int32_t rounded =
        sampler->is_mip_linear ? (fixed + 1) >> 1 : (fixed + WEIGHT_ONE) >> 1 & -WEIGHT_ONE;
    const int32_t level = rounded >> WEIGHT_BITS;
    const int32_t weight = rounded & (WEIGHT_ONE - 1);
    sampler->sample(sampler, &sampler->levels[level], at, out);
    if (weight == 0)
        return;
    cpu_texel coarser;
    sampler->sample(sampler, &sampler->levels[level + 1], at, &coarser);
    out->vector = blend(out->vector, coarser.vector, weight);
}

static void read_element(const cpu_sampler *sampler, int32_t index, cpu_texel *out) {
    const cpu_image *image = &sampler->levels[0];
    const bool is_inside = index >= 0 && (size_t)index < image->size[0];
    *out = is_inside ? sampler->blank : (cpu_texel){0};
    if (is_inside)
        sampler->decode(image, (size_t[3]){(size_t)index}, out);
}

static void fetch(const weir_cpu_texture *texture, const weir_cpu_fetch *request, void *out) {
    const cpu_sampler *sampler = (const cpu_sampler *)texture;
    cpu_texel texel;
    if (request->mode == WEIR_CPU_FETCH_INDEX)
        read_element(sampler, request->index, &texel);
    else if (sampler->num_levels == 1)
        sampler->sample(sampler, &sampler->levels[0], request->at, &texel);
    else
        sample_lod(sampler, request->at, request->lod, &texel);
    memcpy(out, &texel, sizeof texel);
}

static CUresult set_reading(cpu_sampler *sampler, const CUDA_TEXTURE_DESC *options) {
    const cpu_image *image = &sampler->levels[0];
    const cpu_format *format = image->format;
    if (format->is_compressed)
        return CUDA_ERROR_NOT_SUPPORTED;
    const bool is_integer =
        !format->as_float || (format->as_integer && (options->flags & CU_TRSF_READ_AS_INTEGER));
    CPU_REQUIRE(!is_integer || !(sampler->is_linear || sampler->is_mip_linear));
    sampler->decode = is_integer ? format->as_integer : format->as_float;
    sampler->blank = is_integer ? (cpu_texel){.u = {0, 0, 0, 1}} : (cpu_texel){.f = {0, 0, 0, 1}};
    sampler->border = sampler->blank;
    memcpy(&sampler->border, options->borderColor, image->num_channels * sizeof(float));

    const bool is_rgba8_2d = format->id == CU_AD_FORMAT_UNSIGNED_INT8 && image->num_channels == 4 &&
                             sampler->num_axes == 2 && !is_integer;
    sampler->sample = is_rgba8_2d ? sample_rgba8_2d : sample_any;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_sampler_init(cpu_sampler *sampler, const CUDA_TEXTURE_DESC *options) {
    const unsigned known = CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES |
                           CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
    if (options->flags & ~known)
        return CUDA_ERROR_NOT_SUPPORTED;
    CPU_REQUIRE((unsigned)options->filterMode <= CU_TR_FILTER_MODE_LINEAR);
    CPU_REQUIRE((unsigned)options->mipmapFilterMode <= CU_TR_FILTER_MODE_LINEAR);
    sampler->base.fetch = fetch;
    sampler->is_normalized = options->flags & CU_TRSF_NORMALIZED_COORDINATES;
    sampler->is_linear = options->filterMode == CU_TR_FILTER_MODE_LINEAR;
    sampler->is_mip_linear =
        options->mipmapFilterMode == CU_TR_FILTER_MODE_LINEAR && sampler->num_levels > 1;

    const float last_level = (float)(sampler->num_levels - 1);
    sampler->lod_bias = options->mipmapLevelBias;
    sampler->min_lod = clamp(options->minMipmapLevelClamp, 0, last_level);
    sampler->max_lod = clamp(options->maxMipmapLevelClamp, 0, last_level);

    for (int axis = 0; axis < 3; axis++) {
        const CUaddress_mode mode = options->addressMode[axis];
        CPU_REQUIRE((unsigned)mode <= CU_TR_ADDRESS_MODE_BORDER);
        /* Wrapping and mirroring need normalized coordinates, and silently clamp without them. */
        const bool is_kept = sampler->is_normalized || mode == CU_TR_ADDRESS_MODE_BORDER;
        sampler->address_modes[axis] = is_kept ? mode : CU_TR_ADDRESS_MODE_CLAMP;
    }
    return set_reading(sampler, options);
}
