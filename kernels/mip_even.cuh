/*
 * Two to six mip levels of common 2D images, or of RGBA8 layers, while both extents stay even. It
 * gives the same bits as the tiles kernels, and is meant to be limited only by reading the source
 * once.
 *
 * A lane takes a patch of 4 x 4 texels in 16-byte reads, and halves it twice in registers.
 * The later levels go through shared memory.
 */
#ifndef WEIR_KERNELS_MIP_EVEN_CUH
#define WEIR_KERNELS_MIP_EVEN_CUH

#include "mip_mean.cuh"

enum {
    MIP_PATCHES = WEIR__MIP_EVEN_SIDE / 4,          /* Along each side of a block's square. */
    MIP_EVEN_PLANE = 2 * MIP_PATCHES * MIP_PATCHES, /* Steps alternate between its halves. */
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
        sum += weights[i] * (is_srgb ? srgb_decode(code) : code);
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

/* Of two texels in one row, and the two below them. */
SPECIALIZED texel mip_even_mean(const texel top[2], const texel bottom[2],
                                weir__mip_format format) {
    if (format.channel_bits == 8) {
        const texel mean = {rgba8_mean(top[0].x, top[1].x, bottom[0].x, bottom[1].x, format), 0, 0,
                            0};
        return mean;
    }
    integer_sums integers = {{0}, {0}, 0};
    float_sums floats = {{0}, {0}, 0};
    format.sum_bits = format.sum_bits ? 32 : 0;
    UNROLLED for (uint32_t i = 0; i < 4; i++) {
        if (format.sum_bits)
            integer_add(&integers, format, i < 2 ? top[i] : bottom[i - 2], 1);
        else
            float_add(&floats, format, i < 2 ? top[i] : bottom[i - 2], 1);
    }
    return format.sum_bits ? integer_mean(&integers, format, 4) : float_mean(&floats, format, 4);
}

/* The same column and layer, in row `scale * y + offset`. */
SPECIALIZED weir_at mip_even_row(weir_at at, int32_t scale, int32_t offset) {
    at.y = scale * at.y + offset;
    return at;
}

/* Builds a patch's part of the first level, and returns its one texel of the second. */
SPECIALIZED texel mip_even_patch(const weir__mip_params *params, weir__mip_format format,
                                 weir_at patch) {
    const uint32_t bytes = mip_texel_bytes(format);
    /* All reads start before the first is used, unless they would take too many registers. */
    const int32_t batch = bytes == 16 ? 2 : 4;
    texel rows[4][4], built[2][2];
    UNROLLED for (int32_t first = 0; first < 4; first += batch) {
        UNROLLED for (int32_t i = first; i < first + batch; i++) {
            texel_read_run(params->surfaces[0], mip_even_row(patch, 4, i), bytes, 4, rows[i]);
        }
        UNROLLED for (int32_t i = first; i < first + batch; i += 2) {
            built[i / 2][0] = mip_even_mean(&rows[i][0], &rows[i + 1][0], format);
            built[i / 2][1] = mip_even_mean(&rows[i][2], &rows[i + 1][2], format);
            texel_write_pair(params->surfaces[1], mip_even_row(patch, 2, i / 2), bytes,
                             built[i / 2]);
        }
    }
    return mip_even_mean(built[0], built[1], format);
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

/* `kept` has a plane for each word of a texel. */
SPECIALIZED void mip_even(const weir__mip_params *params, weir__mip_format format, uint32_t *kept) {
    srgb_load_tables(format.is_srgb);
    if (!block_has_lane())
        return;
    const uint32_t bytes = mip_texel_bytes(format);
    weir_at at = {(weir_cpu_shape)format.shape, 0, 0, (int32_t)weir_block_index(2)};

    BLOCK_EACH(lane, MIP_PATCHES * MIP_PATCHES) {
        const uint32_t i = mip_even_patch_of(lane);
        if (!mip_even_locate(params, 2, i, &at))
            continue;
        const texel mean = mip_even_patch(params, format, at);
        texel_keep(kept + i, MIP_EVEN_PLANE, bytes, mean);
        texel_write(params->surfaces[2], at, bytes, mean);
    }
    ROLLED for (uint32_t step = 3; step <= params->num_steps; step++) {
        BLOCK_BARRIER();
        const uint32_t shift = WEIR__MIP_EVEN_STEPS - step, side = 1U << shift;
        const uint32_t *above = kept + (step % 2 ? 0 : MIP_EVEN_PLANE / 2);
        uint32_t *built = kept + (step % 2 ? MIP_EVEN_PLANE / 2 : 0);
        BLOCK_EACH(i, side * side) {
            if (!mip_even_locate(params, step, i, &at))
                continue;
            const uint32_t corner = (i >> shift) * 4 * side + (i & (side - 1)) * 2;
            texel taps[4];
            UNROLLED for (uint32_t j = 0; j < 4; j++) {
                const uint32_t tap = corner + j / 2 * 2 * side + j % 2;
                taps[j] = texel_recall(above + tap, MIP_EVEN_PLANE, bytes);
            }
            const texel mean = mip_even_mean(&taps[0], &taps[2], format);
            texel_keep(built + i, MIP_EVEN_PLANE, bytes, mean);
            texel_write(params->surfaces[step], at, bytes, mean);
        }
    }
}

WEIR_KERNEL(mip_even_rgba8, (weir__mip_params, params)) {
    BLOCK_SHARED uint32_t kept[MIP_EVEN_PLANE];
    weir__mip_format format = mip_common(8, 4, 32, params.format.is_srgb);
    format.shape = params.format.shape;
    format.is_alpha_weighted = params.format.is_alpha_weighted;
    mip_even(&params, format, kept);
}

#define MIP_EVEN_KERNEL(name, channel_bits, num_channels, ...)                                     \
    WEIR_KERNEL(mip_even_##name, (weir__mip_params, params)) {                                     \
        BLOCK_SHARED uint32_t kept[(channel_bits) * (num_channels) / 32 * MIP_EVEN_PLANE];         \
        mip_even(&params, mip_common(channel_bits, num_channels, __VA_ARGS__), kept);              \
    }
WEIR__MIP_WIDE(MIP_EVEN_KERNEL)

#endif
