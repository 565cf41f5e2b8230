/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Surface reads and writes. Include weir/kernel.h, not this.
 *
 * `weir_surf_read_<T>(surface, at)` and `weir_surf_write_<T>(surface, at, value)` exist for these:
 *
 * | `T` | Value | Texel |
 * |---|---|---|
 * | `u8`, `u16`, `u32` | the integer | any of 1, 2 or 4 bytes |
 * | `u32x2`, `u32x4` | `weir_uint2`, `weir_uint4` | any of 8 or 16 bytes |
 * | `f32`, `half` | `float` | one float32 or float16 |
 * | `float4`, `half4` | `weir_float4` | four float32 or float16 |
 * | `rgba8` | `weir_float4` in [0, 1] | four uint8 |
 *
 * Positions count texels, not bytes. Outside the surface, reads give zero and writes do nothing.
 * A kernel must not read, by surface or by texture, a texel that another of its blocks writes.
 */
#ifndef WEIR_KERNEL_SURFACE_H
#define WEIR_KERNEL_SURFACE_H

#include <weir/kernel/vector.h>

/** A surface, as weir_arg_surface() passes it. The same type as `cudaSurfaceObject_t`. */
typedef unsigned long long weir_surf;

/** The position of a texel. Make it with the function that fits the array's shape. */
typedef struct weir_at {
    weir_cpu_shape shape; /**< Which maker made it. */
    int32_t x;            /**< Column. */
    int32_t y;            /**< Row. */
    int32_t z;            /**< Slice, layer or face. */
} weir_at;

/** A texel of a 1D array. */
WEIR_DEVICE weir_at weir_at1d(int32_t x) {
    weir_at at = {WEIR_CPU_1D, x, 0, 0};
    return at;
}

/** A texel of a 2D array. */
WEIR_DEVICE weir_at weir_at2d(int32_t x, int32_t y) {
    weir_at at = {WEIR_CPU_2D, x, y, 0};
    return at;
}

/** A texel of a 3D array. */
WEIR_DEVICE weir_at weir_at3d(int32_t x, int32_t y, int32_t z) {
    weir_at at = {WEIR_CPU_3D, x, y, z};
    return at;
}

/** A texel of a layered 1D array. */
WEIR_DEVICE weir_at weir_at1d_layer(int32_t x, int32_t layer) {
    weir_at at = {WEIR_CPU_1D_LAYERED, x, 0, layer};
    return at;
}

/** A texel of a layered 2D array. */
WEIR_DEVICE weir_at weir_at2d_layer(int32_t x, int32_t y, int32_t layer) {
    weir_at at = {WEIR_CPU_2D_LAYERED, x, y, layer};
    return at;
}

/** A texel of a cubemap. Faces 0 to 5 are +x, -x, +y, -y, +z and -z. */
WEIR_DEVICE weir_at weir_at_cube(int32_t x, int32_t y, int32_t face) {
    weir_at at = {WEIR_CPU_CUBE, x, y, face};
    return at;
}

/** A texel of a layered cubemap. */
WEIR_DEVICE weir_at weir_at_cube_layer(int32_t x, int32_t y, int32_t face, int32_t layer) {
    weir_at at = {WEIR_CPU_CUBE_LAYERED, x, y, 6 * layer + face};
    return at;
}

/** @cond */
#ifdef WEIR_IN_KERNELS_
/* The faces of cubemaps are layers to the hardware, which has no other instruction for them. */
#define WEIR_SURFACE_(name, type)                                                                  \
    WEIR_DEVICE type weir_surf_read_##name(weir_surf s, weir_at at) {                              \
        const int x = at.x * (int)sizeof(type);                                                    \
        switch (at.shape) {                                                                        \
        case WEIR_CPU_1D: return surf1Dread<type>(s, x, cudaBoundaryModeZero);                     \
        case WEIR_CPU_2D: return surf2Dread<type>(s, x, at.y, cudaBoundaryModeZero);               \
        case WEIR_CPU_3D: return surf3Dread<type>(s, x, at.y, at.z, cudaBoundaryModeZero);         \
        case WEIR_CPU_1D_LAYERED:                                                                  \
            return surf1DLayeredread<type>(s, x, at.z, cudaBoundaryModeZero);                      \
        default: return surf2DLayeredread<type>(s, x, at.y, at.z, cudaBoundaryModeZero);           \
        }                                                                                          \
    }                                                                                              \
    WEIR_DEVICE void weir_surf_write_##name(weir_surf s, weir_at at, type v) {                     \
        const int x = at.x * (int)sizeof(type);                                                    \
        switch (at.shape) {                                                                        \
        case WEIR_CPU_1D: surf1Dwrite(v, s, x, cudaBoundaryModeZero); break;                       \
        case WEIR_CPU_2D: surf2Dwrite(v, s, x, at.y, cudaBoundaryModeZero); break;                 \
        case WEIR_CPU_3D: surf3Dwrite(v, s, x, at.y, at.z, cudaBoundaryModeZero); break;           \
        case WEIR_CPU_1D_LAYERED: surf1DLayeredwrite(v, s, x, at.z, cudaBoundaryModeZero); break;  \
        default: surf2DLayeredwrite(v, s, x, at.y, at.z, cudaBoundaryModeZero); break;             \
        }                                                                                          \
    }

#define WEIR_SURFACE_AS_(name, type, stored, unpack, pack)                                         \
    WEIR_DEVICE type weir_surf_read_##name(weir_surf s, weir_at at) {                              \
        return unpack(weir_surf_read_##stored(s, at));                                             \
    }                                                                                              \
    WEIR_DEVICE void weir_surf_write_##name(weir_surf s, weir_at at, type v) {                     \
        weir_surf_write_##stored(s, at, pack(v));                                                  \
    }

WEIR_SURFACE_(u8, uint8_t)
WEIR_SURFACE_(u16, uint16_t)
WEIR_SURFACE_(u32, uint32_t)
WEIR_SURFACE_(u32x2, weir_uint2)
WEIR_SURFACE_(u32x4, weir_uint4)
WEIR_SURFACE_(f32, float)
WEIR_SURFACE_(float4, weir_float4)
WEIR_SURFACE_AS_(half, float, u16, weir_half_to_float, weir_float_to_half)
WEIR_SURFACE_AS_(half4, weir_float4, u32x2, weir_unpack_half4, weir_pack_half4)
WEIR_SURFACE_AS_(rgba8, weir_float4, u32, weir_unpack_rgba8, weir_pack_rgba8)
#endif
/** @endcond */

#endif
