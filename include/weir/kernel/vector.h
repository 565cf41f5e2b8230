/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Vector types and conversions for kernels. Include weir/kernel.h, not this.
 *
 * `weir_float2`, `weir_float4`, `weir_uint2`, `weir_uint4` and `weir_int4` have the fields `x`,
 * `y`, `z` and `w`, as far as they go. In kernels they are CUDA's `float2` and its kin.
 */
#ifndef WEIR_KERNEL_VECTOR_H
#define WEIR_KERNEL_VECTOR_H

#include <weir/kernel/define.h>

#ifdef WEIR_IN_KERNELS_
typedef float2 weir_float2;
typedef float4 weir_float4;
typedef uint2 weir_uint2;
typedef uint4 weir_uint4;
typedef int4 weir_int4;
#else
/* clang-format off */
/** @cond */
typedef struct { float x, y; } weir_float2;
typedef struct { float x, y, z, w; } weir_float4;
typedef struct { uint32_t x, y; } weir_uint2;
typedef struct { uint32_t x, y, z, w; } weir_uint4;
typedef struct { int32_t x, y, z, w; } weir_int4;
/** @endcond */
/* clang-format on */
#endif

/** Makes a vector. */
WEIR_DEVICE weir_float2 weir_make_float2(float x, float y) {
    weir_float2 v = {x, y};
    return v;
}

/** Makes a vector. */
WEIR_DEVICE weir_float4 weir_make_float4(float x, float y, float z, float w) {
    weir_float4 v = {x, y, z, w};
    return v;
}

/** The bits of a float. */
WEIR_DEVICE uint32_t weir_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/** The float with these bits. */
WEIR_DEVICE float weir_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/** Widens the bits of a half. */
WEIR_DEVICE float weir_half_to_float(uint16_t half) {
#ifdef __CUDACC__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
#else
    uint32_t rest = (half & 0x7fffU) << 13;
    /* Scaling by 2^112 moves the exponent's bias, and normalizes a subnormal. */
    uint32_t wide = rest >= 0x0f800000U ? rest | 0x7f800000U
                                        : weir_float_bits(weir_bits_float(rest) * 0x1p112f);
    return weir_bits_float(wide | (half & 0x8000U) << 16);
#endif
}

/** Rounds to the nearest half, with ties to even, and returns its bits. */
WEIR_DEVICE uint16_t weir_float_to_half(float value) {
#ifdef __CUDACC__
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
#else
    uint32_t sign = weir_float_bits(value) >> 16 & 0x8000U;
    float size = fabsf(value);
    if (isnan(value))
        return 0x7fff;
    if (size >= 65520.0f)
        return (uint16_t)(sign | 0x7c00U);
    if (size < 0x1p-14f)
        return (uint16_t)(sign | (uint32_t)rintf(size * 0x1p24f));
    uint32_t bits = weir_float_bits(size) - (112U << 23);
    return (uint16_t)(sign | (bits + 0xfffU + (bits >> 13 & 1)) >> 13);
#endif
}

/** Clamps to [0, 1], with NaN as 0, and rounds to one of `max + 1` steps. */
WEIR_DEVICE uint32_t weir_to_unorm(float value, uint32_t max) {
    return (uint32_t)((value > 0.0f ? (value < 1.0f ? value : 1.0f) : 0.0f) * (float)max + 0.5f);
}

/** Packs a colour in [0, 1] into the four bytes of an RGBA8 texel. */
WEIR_DEVICE uint32_t weir_pack_rgba8(weir_float4 c) {
    return weir_to_unorm(c.x, 255) | weir_to_unorm(c.y, 255) << 8 | weir_to_unorm(c.z, 255) << 16 |
           weir_to_unorm(c.w, 255) << 24;
}

/** The colour in [0, 1] of an RGBA8 texel. */
WEIR_DEVICE weir_float4 weir_unpack_rgba8(uint32_t texel) {
    const float step = 1.0f / 255.0f;
    return weir_make_float4((float)(texel & 255) * step, (float)(texel >> 8 & 255) * step,
                            (float)(texel >> 16 & 255) * step, (float)(texel >> 24) * step);
}

/** Packs four floats into a texel of four halves. */
WEIR_DEVICE weir_uint2 weir_pack_half4(weir_float4 c) {
    weir_uint2 texel = {weir_float_to_half(c.x) | (uint32_t)weir_float_to_half(c.y) << 16,
                        weir_float_to_half(c.z) | (uint32_t)weir_float_to_half(c.w) << 16};
    return texel;
}

/** The four floats of a texel of four halves. */
WEIR_DEVICE weir_float4 weir_unpack_half4(weir_uint2 texel) {
    return weir_make_float4(
        weir_half_to_float((uint16_t)texel.x), weir_half_to_float((uint16_t)(texel.x >> 16)),
        weir_half_to_float((uint16_t)texel.y), weir_half_to_float((uint16_t)(texel.y >> 16)));
}

#endif
