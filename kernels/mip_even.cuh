/*
 * Two to six mip levels of a 2D RGBA8 image, while both extents stay even. It gives the same bits
 * as the tiles kernels, and is meant to be limited only by reading the source once.
 *
 * A lane takes a patch of 4 x 4 texels in four 16-byte reads, and halves it twice in registers.
 * The later levels go through shared memory.
 */
#ifndef WEIR_KERNELS_MIP_EVEN_CUH
#define WEIR_KERNELS_MIP_EVEN_CUH

#include "block.cuh"
#include "mip_params.h"

enum { MIP_PATCHES = WEIR__MIP_EVEN_SIDE / 4 }; /* Along each side of a block's square. */

/* Sums two channels at a time, each in 16 bits of a word. */
WEIR_DEVICE uint32_t rgba8_plain_mean(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    const uint32_t mask = 0x00ff00ff, half = 0x00020002;
    const uint32_t low = (a & mask) + (b & mask) + (c & mask) + (d & mask) + half;
    const uint32_t high =
        (a >> 8 & mask) + (b >> 8 & mask) + (c >> 8 & mask) + (d >> 8 & mask) + half;
    return (low >> 2 & mask) | (high << 6 & ~mask);
}

WEIR_DEVICE uint32_t rgba8_by_alpha(uint32_t texel, uint32_t shift) {
    return (texel >> shift & 0xff) * (texel >> 24);
}

WEIR_DEVICE uint32_t rgba8_mean(uint32_t a, uint32_t b, uint32_t c, uint32_t d,
                                bool is_alpha_weighted) {
    uint32_t mean = rgba8_plain_mean(a, b, c, d);
    /* Equal alphas cancel, which spares opaque areas the divisions. */
    if (!is_alpha_weighted || ((a ^ b) | (a ^ c) | (a ^ d)) >> 24 == 0)
        return mean;
    const uint32_t coverage = (a >> 24) + (b >> 24) + (c >> 24) + (d >> 24);
    mean &= 0xff000000;
    UNROLLED for (uint32_t shift = 0; shift < 24; shift += 8) {
        const uint32_t sum = rgba8_by_alpha(a, shift) + rgba8_by_alpha(b, shift) +
                             rgba8_by_alpha(c, shift) + rgba8_by_alpha(d, shift);
        mean |= (sum + coverage / 2) / coverage << shift;
    }
    return mean;
}

WEIR_DEVICE weir_uint2 rgba8_halve_rows(weir_uint4 a, weir_uint4 b, bool is_alpha_weighted) {
    weir_uint2 pair = {rgba8_mean(a.x, a.y, b.x, b.y, is_alpha_weighted),
                       rgba8_mean(a.z, a.w, b.z, b.w, is_alpha_weighted)};
    return pair;
}

/* Builds a patch's part of the first level, and returns its one texel of the second. */
WEIR_DEVICE uint32_t mip_even_patch(const weir__mip_params *params, weir_at patch) {
    const bool is_alpha_weighted = params->format.is_alpha_weighted;
    weir_uint4 rows[4];
    UNROLLED for (int32_t i = 0; i < 4; i++) {
        rows[i] = weir_surf_read_u32x4(params->surfaces[0], weir_at2d(patch.x, 4 * patch.y + i));
    }
    const weir_uint2 top = rgba8_halve_rows(rows[0], rows[1], is_alpha_weighted);
    const weir_uint2 bottom = rgba8_halve_rows(rows[2], rows[3], is_alpha_weighted);
    weir_surf_write_u32x2(params->surfaces[1], weir_at2d(patch.x, 2 * patch.y), top);
    weir_surf_write_u32x2(params->surfaces[1], weir_at2d(patch.x, 2 * patch.y + 1), bottom);
    return rgba8_mean(top.x, top.y, bottom.x, bottom.y, is_alpha_weighted);
}

/* Finds texel `i` of the block's square of a level, and says whether the level has it. */
WEIR_DEVICE bool mip_even_locate(const weir__mip_params *params, uint32_t step, uint32_t i,
                                 weir_at *at) {
    const uint32_t shift = WEIR__MIP_EVEN_STEPS - step;
    const uint32_t x = (weir_block_index(0) << shift) + (i & ((1U << shift) - 1));
    const uint32_t y = (weir_block_index(1) << shift) + (i >> shift);
    *at = weir_at2d((int32_t)x, (int32_t)y);
    return x < params->extent[0] >> step && y < params->extent[1] >> step;
}

WEIR_KERNEL(mip_even_rgba8, (weir__mip_params, params)) {
    if (!block_has_lane())
        return;
    BLOCK_SHARED uint32_t kept[2][MIP_PATCHES * MIP_PATCHES];
    weir_at at;

    BLOCK_EACH(i, MIP_PATCHES * MIP_PATCHES) {
        if (!mip_even_locate(&params, 2, i, &at))
            continue;
        const uint32_t mean = mip_even_patch(&params, at);
        kept[0][i] = mean;
        weir_surf_write_u32(params.surfaces[2], at, mean);
    }
    UNROLLED for (uint32_t step = 3; step <= WEIR__MIP_EVEN_STEPS; step++) {
        if (step > params.num_steps)
            return;
        BLOCK_BARRIER();
        const uint32_t side = WEIR__MIP_EVEN_SIDE >> step;
        BLOCK_EACH(i, side * side) {
            if (!mip_even_locate(&params, step, i, &at))
                continue;
            const uint32_t *above = kept[(step - 1) % 2];
            const uint32_t top = i / side * 4 * side + i % side * 2, bottom = top + 2 * side;
            const uint32_t mean = rgba8_mean(above[top], above[top + 1], above[bottom],
                                             above[bottom + 1], params.format.is_alpha_weighted);
            kept[step % 2][i] = mean;
            weir_surf_write_u32(params.surfaces[step], at, mean);
        }
    }
}

#endif
