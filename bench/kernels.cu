#include <weir/kernel.h>

WEIR_KERNEL(tally, (uint32_t *, counter), (weir_tex, texture)) {
    *counter += weir_tex2d_u(texture, 0.5f, 0.5f).x;
}

/* As little as a kernel can do and still be counted. */
WEIR_KERNEL(tick, (uint32_t *, counter)) {
    weir_atomic_add(counter, 1);
}

/* The work of a small request, with a thread for each word. */
WEIR_KERNEL(answer, (uint32_t *, words)) {
    words[weir_thread_x()] += weir_thread_x() + 1;
}

/* `starts` is pinned memory, which the host watches. */
WEIR_KERNEL(busy, (uint32_t *, starts), (uint32_t, milliseconds)) {
    weir_atomic_add(starts, 1);
#ifdef __CUDACC__
    __threadfence_system();
#endif
    weir_sleep_ns(milliseconds * UINT64_C(1000000));
}

/* Each block holds its SM for a while. `starts` is pinned memory, which the host watches. */
WEIR_KERNEL(occupy, (uint32_t *, starts), (uint32_t, microseconds)) {
    if (weir_thread_x() == 0)
        weir_atomic_add(starts, 1);
    weir_sleep_ns(microseconds * UINT64_C(1000));
}

/* How much of texel `2 * i + tap`, along an axis of `extent`, lies under texel `i` of the next
 * level. */
WEIR_DEVICE uint32_t share_of(uint32_t extent, uint32_t i, uint32_t tap) {
    const uint32_t half = extent / 2;
    if (extent % 2 == 0 || extent == 1)
        return tap < 2 && tap < extent;
    return tap == 0 ? half - i : tap == 1 ? half : i + 1;
}

WEIR_DEVICE void add_texel(uint32_t sums[4], weir_surf src, uint32_t x, uint32_t y,
                           uint32_t weight) {
    const uint32_t texel = weir_surf_read_u32(src, weir_at2d((int32_t)x, (int32_t)y));
    for (uint32_t c = 0; c < 4; c++)
        sums[c] += weight * (texel >> 8 * c & 0xff);
}

WEIR_DEVICE uint32_t mean_of(const uint32_t sums[4], uint32_t total) {
    uint32_t mean = 0;
    for (uint32_t c = 0; c < 4; c++)
        mean |= (sums[c] + total / 2) / total << 8 * c;
    return mean;
}

/* One RGBA8 mip level from the `width` x `height` one above, with a thread for each texel. */
WEIR_KERNEL(halve, (weir_surf, src), (weir_surf, dst), (uint32_t, width), (uint32_t, height)) {
    const uint32_t x = weir_thread_x(), y = weir_thread_y();
    if ((x > 0 && x >= width / 2) || (y > 0 && y >= height / 2))
        return;
    const weir_at at = weir_at2d((int32_t)x, (int32_t)y);
    uint32_t sums[4] = {0, 0, 0, 0}, total = 0;
    /* The large levels are even, and need no weights and no division. */
    if (width % 2 == 0 && height % 2 == 0) {
        for (uint32_t i = 0; i < 4; i++)
            add_texel(sums, src, 2 * x + i % 2, 2 * y + i / 2, 1);
        weir_surf_write_u32(dst, at, mean_of(sums, 4));
        return;
    }
    for (uint32_t i = 0; i < 9; i++) {
        const uint32_t weight = share_of(width, x, i % 3) * share_of(height, y, i / 3);
        add_texel(sums, src, 2 * x + i % 3, 2 * y + i / 3, weight);
        total += weight;
    }
    weir_surf_write_u32(dst, at, mean_of(sums, total));
}

#ifdef __CUDACC__
#define ROUGH_POW __powf
#else
#define ROUGH_POW powf
#endif

WEIR_DEVICE float to_light(float code) {
    return code <= 0.04045f ? code * (1 / 12.92f) : ROUGH_POW((code + 0.055f) * (1 / 1.055f), 2.4f);
}

WEIR_DEVICE float from_light(float light) {
    return light <= 0.0031308f ? light * 12.92f : 1.055f * ROUGH_POW(light, 1 / 2.4f) - 0.055f;
}

typedef enum texel_kind { SRGB, UNORM16, HALF, FLOAT } texel_kind;

WEIR_DEVICE weir_float4 read_as(texel_kind kind, weir_surf src, weir_at at) {
    if (kind == SRGB) {
        const weir_float4 c = weir_surf_read_rgba8(src, at);
        const weir_float4 light = {to_light(c.x), to_light(c.y), to_light(c.z), c.w};
        return light;
    }
    if (kind == UNORM16) {
        const weir_uint2 c = weir_surf_read_u32x2(src, at);
        const weir_float4 wide = {(float)(c.x & 0xffff), (float)(c.x >> 16), (float)(c.y & 0xffff),
                                  (float)(c.y >> 16)};
        return wide;
    }
    return kind == HALF ? weir_surf_read_half4(src, at) : weir_surf_read_float4(src, at);
}

WEIR_DEVICE uint32_t nearest_pair(float low, float high) {
    return (uint32_t)rintf(low) | (uint32_t)rintf(high) << 16;
}

WEIR_DEVICE void write_as(texel_kind kind, weir_surf dst, weir_at at, weir_float4 c) {
    if (kind == SRGB) {
        const weir_float4 codes = {from_light(c.x), from_light(c.y), from_light(c.z), c.w};
        weir_surf_write_rgba8(dst, at, codes);
    } else if (kind == UNORM16) {
        const weir_uint2 codes = {nearest_pair(c.x, c.y), nearest_pair(c.z, c.w)};
        weir_surf_write_u32x2(dst, at, codes);
    } else if (kind == HALF) {
        weir_surf_write_half4(dst, at, c);
    } else {
        weir_surf_write_float4(dst, at, c);
    }
}

WEIR_DEVICE void add_as(texel_kind kind, weir_float4 *sum, weir_surf src, uint32_t x, uint32_t y,
                        float weight) {
    const weir_float4 c = read_as(kind, src, weir_at2d((int32_t)x, (int32_t)y));
    sum->x += weight * c.x;
    sum->y += weight * c.y;
    sum->z += weight * c.z;
    sum->w += weight * c.w;
}

/* `halve` for the other formats. It sums in single precision, which is quicker than weir's rule. */
WEIR_DEVICE void halve_as(texel_kind kind, weir_surf src, weir_surf dst, uint32_t width,
                          uint32_t height) {
    const uint32_t x = weir_thread_x(), y = weir_thread_y();
    if ((x > 0 && x >= width / 2) || (y > 0 && y >= height / 2))
        return;
    weir_float4 sum = {0, 0, 0, 0};
    if (width % 2 == 0 && height % 2 == 0) {
        for (uint32_t i = 0; i < 4; i++)
            add_as(kind, &sum, src, 2 * x + i % 2, 2 * y + i / 2, 0.25f);
    } else {
        const float scale = 1 / (float)((width % 2 ? width : 2) * (height % 2 ? height : 2));
        for (uint32_t i = 0; i < 9; i++)
            add_as(kind, &sum, src, 2 * x + i % 3, 2 * y + i / 3,
                   scale * (float)(share_of(width, x, i % 3) * share_of(height, y, i / 3)));
    }
    write_as(kind, dst, weir_at2d((int32_t)x, (int32_t)y), sum);
}

#define HALVE_KERNEL(name, kind)                                                                   \
    WEIR_KERNEL(name, (weir_surf, src), (weir_surf, dst), (uint32_t, width), (uint32_t, height)) { \
        halve_as(kind, src, dst, width, height);                                                   \
    }
HALVE_KERNEL(halve_srgb, SRGB)
HALVE_KERNEL(halve_unorm16, UNORM16)
HALVE_KERNEL(halve_half, HALF)
HALVE_KERNEL(halve_float, FLOAT)
