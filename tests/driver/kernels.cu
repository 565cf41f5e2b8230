#include <weir/kernel.h>

/* Appends a decimal digit, so that the word spells the order of the launches. */
WEIR_KERNEL(append, (uint32_t *, word), (uint32_t, digit)) {
    *word = *word * 10 + digit;
}

WEIR_KERNEL(visit, (uint32_t *, counts), (uint32_t, width), (uint32_t, height)) {
    weir_atomic_add(&counts[(weir_thread_z() * height + weir_thread_y()) * width + weir_thread_x()],
                    1);
}

/* Says that it has started, and then sleeps for an hour. */
WEIR_KERNEL(linger, (uint32_t *, started)) {
    weir_atomic_add(started, 1);
    weir_sleep_ns(UINT64_C(3600000000000));
}

WEIR_KERNEL(decide, (weir_cond, condition), (const uint32_t *, value)) {
    weir_set_condition(condition, *value);
}

WEIR_KERNEL(count_down, (weir_cond, condition), (uint32_t *, turns)) {
    weir_set_condition(condition, --*turns);
}

WEIR_KERNEL(fault) {
    weir_trap();
}

/* Fetches at (x, y, z) with level w. With no axes, x is an element's index. */
WEIR_KERNEL(sample, (weir_tex, texture), (uint32_t, num_axes), (weir_float4 *, inout)) {
    const weir_float4 at = *inout;
    if (num_axes == 0)
        *inout = weir_tex_fetch(texture, (int32_t)at.x);
    else if (num_axes == 1)
        *inout = weir_tex1d(texture, at.x);
    else if (num_axes == 2)
        *inout = weir_tex2d_lod(texture, at.x, at.y, at.w);
    else
        *inout = weir_tex3d(texture, at.x, at.y, at.z);
}

WEIR_KERNEL(sample_integer, (weir_tex, texture), (float, x), (int32_t *, out)) {
    *out = weir_tex1d_i(texture, x).x;
}

WEIR_KERNEL(store_u32, (weir_surf, surface), (int32_t, x), (int32_t, y), (uint32_t, value)) {
    weir_surf_write_u32(surface, weir_at2d(x, y), value);
}

WEIR_KERNEL(increment_layer, (weir_surf, surface), (uint32_t, which)) {
    const weir_at places[] = {weir_at1d_layer(1, 1), weir_at2d_layer(1, 1, 1),
                              weir_at_cube(1, 1, 2), weir_at_cube_layer(1, 1, 2, 1)};
    weir_surf_write_u32(surface, places[which], weir_surf_read_u32(surface, places[which]) + 1);
}
