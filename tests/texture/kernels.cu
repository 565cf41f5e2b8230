#include "probe.h"

#include <weir/kernel.h>

/* Makes one fetch for each thread. */
WEIR_KERNEL(sample, (weir_tex, texture), (uint32_t, how), (const probe *, probes),
            (weir_float4 *, out)) {
    const probe p = probes[weir_thread_x()];
    weir_float4 *result = &out[weir_thread_x()];
    weir_uint4 *bits = (weir_uint4 *)result;
    switch (how) {
    case FETCH_1D: *result = weir_tex1d(texture, p.x); break;
    case FETCH_2D: *result = weir_tex2d(texture, p.x, p.y); break;
    case FETCH_3D: *result = weir_tex3d(texture, p.x, p.y, p.z); break;
    case FETCH_2D_LOD: *result = weir_tex2d_lod(texture, p.x, p.y, p.z); break;
    case FETCH_LAYER: *result = weir_tex2d_layer(texture, p.x, p.y, (int32_t)p.z); break;
    case FETCH_CUBE_LAYER: *result = weir_tex_cube_layer(texture, p.x, 0, 0, (int32_t)p.z); break;
    case FETCH_2D_BITS: *bits = weir_tex2d_u(texture, p.x, p.y); break;
    default: *bits = weir_tex_fetch_u(texture, (int32_t)p.x); break;
    }
}

WEIR_KERNEL(paint_rgba8, (weir_surf, surface), (float, value)) {
    weir_surf_write_rgba8(surface, weir_at2d((int32_t)weir_thread_x(), (int32_t)weir_thread_y()),
                          weir_make_float4(value, value, value, value));
}

WEIR_KERNEL(paint_half4, (weir_surf, surface), (float, value)) {
    weir_surf_write_half4(surface, weir_at2d((int32_t)weir_thread_x(), (int32_t)weir_thread_y()),
                          weir_make_float4(value, value, value, value));
}

/* Adds x + 100y to each texel. */
WEIR_KERNEL(add_position, (weir_surf, surface)) {
    const weir_at at = weir_at2d((int32_t)weir_thread_x(), (int32_t)weir_thread_y());
    weir_surf_write_u32(surface, at,
                        weir_surf_read_u32(surface, at) + weir_thread_x() + 100 * weir_thread_y());
}
