#include "trial_probe.h"

#include <weir/kernel.h>

#define ANY_MODE(name, suffix, dx, dy, ...)                                                        \
    (mode == WEIR_CPU_FETCH_LOD    ? name##_lod##suffix(texture, __VA_ARGS__, p.lod)               \
     : mode == WEIR_CPU_FETCH_GRAD ? name##_grad##suffix(texture, __VA_ARGS__, dx, dy)             \
                                   : name##suffix(texture, __VA_ARGS__))

#define FETCH(name, type, suffix)                                                                  \
    WEIR_DEVICE type name(weir_tex texture, uint32_t shape, uint32_t mode, trial_probe p) {        \
        const float x = p.at[0], y = p.at[1], z = p.at[2];                                         \
        const weir_float2 dx2 = {p.ddx[0], p.ddx[1]}, dy2 = {p.ddy[0], p.ddy[1]};                  \
        const weir_float4 dx = {p.ddx[0], p.ddx[1], p.ddx[2], 0};                                  \
        const weir_float4 dy = {p.ddy[0], p.ddy[1], p.ddy[2], 0};                                  \
        if (mode == WEIR_CPU_FETCH_GATHER)                                                         \
            return weir_tex2d_gather##suffix(texture, x, y, p.index);                              \
        switch (shape) {                                                                           \
        case WEIR_CPU_1D: return ANY_MODE(weir_tex1d, suffix, dx.x, dy.x, x);                      \
        case WEIR_CPU_2D: return ANY_MODE(weir_tex2d, suffix, dx2, dy2, x, y);                     \
        case WEIR_CPU_3D: return ANY_MODE(weir_tex3d, suffix, dx, dy, x, y, z);                    \
        case WEIR_CPU_1D_LAYERED:                                                                  \
            return ANY_MODE(weir_tex1d_layer, suffix, dx.x, dy.x, x, p.index);                     \
        case WEIR_CPU_2D_LAYERED:                                                                  \
            return ANY_MODE(weir_tex2d_layer, suffix, dx2, dy2, x, y, p.index);                    \
        case WEIR_CPU_CUBE: return ANY_MODE(weir_tex_cube, suffix, dx, dy, x, y, z);               \
        default: return ANY_MODE(weir_tex_cube_layer, suffix, dx, dy, x, y, z, p.index);           \
        }                                                                                          \
    }

FETCH(fetch_floats, weir_float4, )
FETCH(fetch_integers, weir_uint4, _u)

WEIR_KERNEL(fetch_all, (weir_tex, texture), (uint32_t, shape), (uint32_t, mode),
            (uint32_t, is_integer), (uint32_t, count), (const trial_probe *, probes),
            (weir_float4 *, out)) {
    const uint32_t i = weir_thread_x();
    if (i >= count)
        return;
    if (is_integer) {
        const weir_uint4 bits = fetch_integers(texture, shape, mode, probes[i]);
        memcpy(&out[i], &bits, sizeof bits);
    } else {
        out[i] = fetch_floats(texture, shape, mode, probes[i]);
    }
}
