/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Texture fetches. Include weir/kernel.h, not this.
 *
 * | Fetch | Arguments after the texture |
 * |---|---|
 * | `weir_tex_fetch` | the index of an element of a linear texture |
 * | `weir_tex1d`, `weir_tex2d`, `weir_tex3d` | the coordinates |
 * | `weir_tex1d_lod`, `weir_tex2d_lod`, `weir_tex3d_lod` | the coordinates, then the level |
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

WEIR_FETCH_(weir_tex_fetch, (int32_t i), tex1Dfetch, (i), .mode = WEIR_CPU_FETCH_INDEX, .index = i)
WEIR_FETCH_(weir_tex1d, (float x), tex1D, (x), .shape = WEIR_CPU_1D, .at = {x})
WEIR_FETCH_(weir_tex2d, (float x, float y), tex2D, (x, y), .shape = WEIR_CPU_2D, .at = {x, y})
WEIR_FETCH_(weir_tex3d, (float x, float y, float z), tex3D, (x, y, z), .shape = WEIR_CPU_3D,
            .at = {x, y, z})
WEIR_FETCH_(weir_tex1d_lod, (float x, float lod), tex1DLod, (x, lod), .shape = WEIR_CPU_1D,
            .mode = WEIR_CPU_FETCH_LOD, .at = {x}, .lod = lod)
WEIR_FETCH_(weir_tex2d_lod, (float x, float y, float lod), tex2DLod, (x, y, lod),
            .shape = WEIR_CPU_2D, .mode = WEIR_CPU_FETCH_LOD, .at = {x, y}, .lod = lod)
WEIR_FETCH_(weir_tex3d_lod, (float x, float y, float z, float lod), tex3DLod, (x, y, z, lod),
            .shape = WEIR_CPU_3D, .mode = WEIR_CPU_FETCH_LOD, .at = {x, y, z}, .lod = lod)
/** @endcond */

#endif
