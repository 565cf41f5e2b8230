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
#ifdef WEIR_IN_KERNELS_
#define WEIR_OPEN_(...) __VA_ARGS__

#define WEIR_FETCH_AS_(type, name, params, cuda, args)                                             \
    WEIR_DEVICE type name(weir_tex texture, WEIR_OPEN_ params) {                                   \
        return cuda<type>(texture, WEIR_OPEN_ args);                                               \
    }

/* A row is: the name, its parameters, and CUDA's function and arguments. */
#define WEIR_FETCH_(name, ...)                                                                     \
    WEIR_FETCH_AS_(weir_float4, name, __VA_ARGS__)                                                 \
    WEIR_FETCH_AS_(weir_uint4, name##_u, __VA_ARGS__)                                              \
    WEIR_FETCH_AS_(weir_int4, name##_i, __VA_ARGS__)

/* The plain, LOD and gradient fetches of one shape. */
#define WEIR_SHAPE_(name, params, cuda, args, gradient)                                            \
    WEIR_FETCH_(name, params, cuda, args)                                                          \
    WEIR_FETCH_(name##_lod, (WEIR_OPEN_ params, float lod), cuda##Lod, (WEIR_OPEN_ args, lod))     \
    WEIR_FETCH_(name##_grad, (WEIR_OPEN_ params, gradient ddx, gradient ddy), cuda##Grad,          \
                (WEIR_OPEN_ args, ddx, ddy))

WEIR_FETCH_(weir_tex_fetch, (int32_t i), tex1Dfetch, (i))
WEIR_FETCH_(weir_tex2d_gather, (float x, float y, int32_t channel), tex2Dgather, (x, y, channel))
WEIR_SHAPE_(weir_tex1d, (float x), tex1D, (x), float)
WEIR_SHAPE_(weir_tex2d, (float x, float y), tex2D, (x, y), weir_float2)
WEIR_SHAPE_(weir_tex3d, (float x, float y, float z), tex3D, (x, y, z), weir_float4)
WEIR_SHAPE_(weir_tex_cube, (float x, float y, float z), texCubemap, (x, y, z), weir_float4)
WEIR_SHAPE_(weir_tex1d_layer, (float x, int32_t layer), tex1DLayered, (x, layer), float)
WEIR_SHAPE_(weir_tex2d_layer, (float x, float y, int32_t layer), tex2DLayered, (x, y, layer),
            weir_float2)
WEIR_SHAPE_(weir_tex_cube_layer, (float x, float y, float z, int32_t layer), texCubemapLayered,
            (x, y, z, layer), weir_float4)
#endif
/** @endcond */

#endif
