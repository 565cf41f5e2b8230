/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Texture fetches. Include weir/kernel.h, not this.
 *
 * | Fetch | Arguments after the texture |
 * |---|---|
 * | `weir_tex_fetch` | the index of an element of a linear texture |
 * | `weir_tex1d`, `weir_tex2d`, `weir_tex3d` | the coordinates |
 * | `weir_tex_cube` | x, y and z of a direction |
 * | `weir_tex1d_layer`, `weir_tex2d_layer`, `weir_tex_cube_layer` | the same, then the layer |
 * | any of those seven with `_lod` | the same, then the level |
 * | any of those seven with `_grad` | the same, then the coordinates' change along x and along y |
 * | `weir_tex2d_gather` | x, y, and a channel from 0 to 3 |
 *
 * A gradient is a `float` in 1D, a `weir_float2` in 2D, and otherwise a `weir_float4` whose `w` is
 * unused. A gather gives one channel of the four texels that a linear fetch would blend: with
 * (x, y) as the first of them, (x, y + 1), (x + 1, y + 1), (x + 1, y) and (x, y).
 *
 * Each returns a `weir_float4`, and is for textures with a float result. For integer results add
 * `_u` (a `weir_uint4`) or `_i` (a `weir_int4`) to the name, as in `weir_tex2d_lod_u`.
 */
#ifndef WEIR_KERNEL_TEXTURE_H
#define WEIR_KERNEL_TEXTURE_H

#include <weir/kernel/vector.h>

/** A texture, as weir_arg_texture() passes it. The same type as `cudaTextureObject_t`. */
typedef unsigned long long weir_tex;

/** @cond */
#define WEIR_OPEN_(...) __VA_ARGS__

#ifdef __CUDACC__
#define WEIR_FETCH_AS_(type, name, params, cuda, cuda_args, ...)                                   \
    WEIR_DEVICE type name(weir_tex texture, WEIR_OPEN_ params) {                                   \
        return cuda<type>(texture, WEIR_OPEN_ cuda_args);                                          \
    }
#else
#define WEIR_FETCH_AS_(type, name, params, cuda, cuda_args, ...)                                   \
    WEIR_DEVICE type name(weir_tex texture, WEIR_OPEN_ params) {                                   \
        const weir_cpu_texture *self = (const weir_cpu_texture *)(uintptr_t)texture;               \
        type out;                                                                                  \
        self->fetch(self, &(weir_cpu_fetch){__VA_ARGS__}, &out);                                   \
        return out;                                                                                \
    }
#endif

/* A row is: the name, its parameters, CUDA's function and arguments, and the CPU's request. */
#define WEIR_FETCH_(name, ...)                                                                     \
    WEIR_FETCH_AS_(weir_float4, name, __VA_ARGS__)                                                 \
    WEIR_FETCH_AS_(weir_uint4, name##_u, __VA_ARGS__)                                              \
    WEIR_FETCH_AS_(weir_int4, name##_i, __VA_ARGS__)

/* The plain, LOD and gradient fetches of one shape. `spread` turns a gradient into three floats. */
#define WEIR_SHAPE_(name, params, cuda, args, gradient, spread, ...)                               \
    WEIR_FETCH_(name, params, cuda, args, __VA_ARGS__)                                             \
    WEIR_FETCH_(name##_lod, (WEIR_OPEN_ params, float lod), cuda##Lod, (WEIR_OPEN_ args, lod),     \
                .mode = WEIR_CPU_FETCH_LOD, .lod = lod, __VA_ARGS__)                               \
    WEIR_FETCH_(name##_grad, (WEIR_OPEN_ params, gradient ddx, gradient ddy), cuda##Grad,          \
                (WEIR_OPEN_ args, ddx, ddy), .mode = WEIR_CPU_FETCH_GRAD, .ddx = {spread(ddx)},    \
                .ddy = {spread(ddy)}, __VA_ARGS__)
#define WEIR_X_(v) (v)
#define WEIR_XY_(v) (v).x, (v).y
#define WEIR_XYZ_(v) (v).x, (v).y, (v).z

WEIR_FETCH_(weir_tex_fetch, (int32_t i), tex1Dfetch, (i), .mode = WEIR_CPU_FETCH_INDEX, .index = i)
WEIR_FETCH_(weir_tex2d_gather, (float x, float y, int32_t channel), tex2Dgather, (x, y, channel),
            .shape = WEIR_CPU_2D, .mode = WEIR_CPU_FETCH_GATHER, .at = {x, y}, .index = channel)
WEIR_SHAPE_(weir_tex1d, (float x), tex1D, (x), float, WEIR_X_, .shape = WEIR_CPU_1D, .at = {x})
WEIR_SHAPE_(weir_tex2d, (float x, float y), tex2D, (x, y), weir_float2, WEIR_XY_,
            .shape = WEIR_CPU_2D, .at = {x, y})
WEIR_SHAPE_(weir_tex3d, (float x, float y, float z), tex3D, (x, y, z), weir_float4, WEIR_XYZ_,
            .shape = WEIR_CPU_3D, .at = {x, y, z})
WEIR_SHAPE_(weir_tex_cube, (float x, float y, float z), texCubemap, (x, y, z), weir_float4,
            WEIR_XYZ_, .shape = WEIR_CPU_CUBE, .at = {x, y, z})
WEIR_SHAPE_(weir_tex1d_layer, (float x, int32_t layer), tex1DLayered, (x, layer), float, WEIR_X_,
            .shape = WEIR_CPU_1D_LAYERED, .at = {x}, .index = layer)
WEIR_SHAPE_(weir_tex2d_layer, (float x, float y, int32_t layer), tex2DLayered, (x, y, layer),
            weir_float2, WEIR_XY_, .shape = WEIR_CPU_2D_LAYERED, .at = {x, y}, .index = layer)
WEIR_SHAPE_(weir_tex_cube_layer, (float x, float y, float z, int32_t layer), texCubemapLayered,
            (x, y, z, layer), weir_float4, WEIR_XYZ_, .shape = WEIR_CPU_CUBE_LAYERED,
            .at = {x, y, z}, .index = layer)
/** @endcond */

#endif
