/*
 * Two to six mip levels of RGBA8 images or layers, while both extents stay even. It gives the same
 * bits as the tiles kernels, and is meant to be limited only by reading the source once.
 *
 * A lane takes a patch of 4 x 4 texels in four 16-byte reads, and halves it twice in registers.
 * The later levels go through shared memory.
 */
#ifndef WEIR_KERNELS_MIP_EVEN_CUH
#define WEIR_KERNELS_MIP_EVEN_CUH

#include "mip_mean.cuh"

enum {
    MIP_PATCHES = WEIR__MIP_EVEN_SIDE / 4, /* Along each side of a block's square. */
    MIP_STRIP = 4, /* Patches across a strip: the 64 bytes of an array's tile. */
};

/* Sums two channels at a time, each in 16 bits of a word. */
WEIR_DEVICE uint32_t rgba8_plain_mean(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t mask = 0x00ff00ff, half = 0x00020002;
    const uint32_t low = (a & mask) + (b & mask) + (c & mask) + (d & mask) + half;
    const uint32_t high =
        (a >> 8 & mask) + (b >> 8 & mask) + (c >> 8 & mask) + (d >> 8 & mask) + half;
    return (low >> 2 & mask) | (high << 6 & ~mask);
}

/* One colour channel's weighted mean. The weights add up to `total`. */
SPECIALIZED uint32_t rgba8_colour(const uint32_t texels[4], const uint32_t weights[4],
                                  uint32_t total, uint32_t shift, bool is_srgb) {
    uint32_t sum = total / 2;
    UNROLLED for (int i = 0; i < 4; i++) {
        const uint32_t code = texels[i] >> shift & 0xff;
        sum += weights[i] * (is_srgb ? srgb_light[code] : code);
    }
    return (is_srgb ? srgb_encode(sum / total) : sum / total) << shift;
}

SPECIALIZED uint32_t rgba8_colours(const uint32_t texels[4], const uint32_t weights[4],
                                   bool is_srgb) {
    const uint32_t total = weights[0] + weights[1] + weights[2] + weights[3];
    return rgba8_colour(texels, weights, total, 0, is_srgb) |
           rgba8_colour(texels, weights, total, 8, is_srgb) |
           rgba8_colour(texels, weights, total, 16, is_srgb);
}

SPECIALIZED uint32_t rgba8_mean(uint32_t a, uint32_t b, uint32_t c, uint32_t d,
                                weir__mip_format format) {
    const uint32_t mean = rgba8_plain_mean(a, b, c, d), alpha = mean & 0xff000000;
    const uint32_t texels[4] = {a, b, c, d}, equal[4] = {1, 1, 1, 1};
    const uint32_t alphas[4] = {a >> 24, b >> 24, c >> 24, d >> 24};
    /* Equal alphas cancel, which spares opaque areas the divisions. */
    if (format.is_alpha_weighted && ((a ^ b) | (a ^ c) | (a ^ d)) >> 24 != 0)
        return alpha | rgba8_colours(texels, alphas, format.is_srgb);
    return format.is_srgb ? alpha | rgba8_colours(texels, equal, true) : mean;
}

SPECIALIZED weir_uint2 rgba8_halve_rows(weir_uint4 a, weir_uint4 b, weir__mip_format format) {
    weir_uint2 pair = {rgba8_mean(a.x, a.y, b.x, b.y, format),
                       rgba8_mean(a.z, a.w, b.z, b.w, format)};
    return pair;
}

/* The same column and layer, in row `scale * y + offset`. */
SPECIALIZED weir_at mip_even_row(weir_at at, int32_t scale, int32_t offset) {
    at.y = scale * at.y + offset;
    return at;
}

/* Builds a patch's part of the first level, and returns its one texel of the second. */
SPECIALIZED uint32_t mip_even_patch(const weir__mip_params *params, weir__mip_format format,
                                    weir_at patch) {
    weir_uint4 rows[4];
    UNROLLED for (int32_t i = 0; i < 4; i++) {
        rows[i] = weir_surf_read_u32x4(params->surfaces[0], mip_even_row(patch, 4, i));
    }
    const weir_uint2 top = rgba8_halve_rows(rows[0], rows[1], format);
    const weir_uint2 bottom = rgba8_halve_rows(rows[2], rows[3], format);
    weir_surf_write_u32x2(params->surfaces[1], mip_even_row(patch, 2, 0), top);
    weir_surf_write_u32x2(params->surfaces[1], mip_even_row(patch, 2, 1), bottom);
    return rgba8_mean(top.x, top.y, bottom.x, bottom.y, format);
}

/* Finds texel `i` of the block's square of a level, and says whether the level has it. */
SPECIALIZED bool mip_even_locate(const weir__mip_params *params, uint32_t step, uint32_t i,
                                 weir_at *at) {
    const uint32_t shift = WEIR__MIP_EVEN_STEPS - step;
    const uint32_t x = (weir_block_index(0) << shift) + (i & ((1U << shift) - 1));
    const uint32_t y = (weir_block_index(1) << shift) + (i >> shift);
    at->x = (int32_t)x;
    at->y = (int32_t)y;
    return x < params->extent[0] >> step && y < params->extent[1] >> step;
}

/* Lanes go down strips of patches, so that a warp reads whole tiles of the array. */
WEIR_DEVICE uint32_t mip_even_patch_of(uint32_t lane) {
    const uint32_t strip = lane / (MIP_STRIP * MIP_PATCHES), row = lane / MIP_STRIP % MIP_PATCHES;
    return row * MIP_PATCHES + strip * MIP_STRIP + lane % MIP_STRIP;
}

SPECIALIZED void mip_even(const weir__mip_params *params, weir__mip_format format) {
    if (!block_has_lane())
        return;
    BLOCK_SHARED uint32_t kept[2][MIP_PATCHES * MIP_PATCHES];
    weir_at at = {(weir_cpu_shape)format.shape, 0, 0, (int32_t)weir_block_index(2)};

    BLOCK_EACH(lane, MIP_PATCHES * MIP_PATCHES) {
        const uint32_t i = mip_even_patch_of(lane);
        if (!mip_even_locate(params, 2, i, &at))
            continue;
        const uint32_t mean = mip_even_patch(params, format, at);
        kept[0][i] = mean;
        weir_surf_write_u32(params->surfaces[2], at, mean);
    }
    ROLLED for (uint32_t step = 3; step <= params->num_steps; step++) {
        BLOCK_BARRIER();
        const uint32_t shift = WEIR__MIP_EVEN_STEPS - step, side = 1U << shift;
        BLOCK_EACH(i, side * side) {
            if (!mip_even_locate(params, step, i, &at))
                continue;
            const uint32_t *above = kept[(step - 1) % 2];
            const uint32_t top = (i >> shift) * 4 * side + (i & (side - 1)) * 2,
                           bottom = top + 2 * side;
            const uint32_t mean =
                rgba8_mean(above[top], above[top + 1], above[bottom], above[bottom + 1], format);
            kept[step % 2][i] = mean;
            weir_surf_write_u32(params->surfaces[step], at, mean);
        }
    }
}

WEIR_KERNEL(mip_even_rgba8, (weir__mip_params, params)) {
    mip_even(&params, params.format);
}

WEIR_KERNEL(mip_even_plain, (weir__mip_params, params)) {
    mip_even(&params, mip_common(8, 4, 32, 0));
}

#endif
