/*
 * One large mip level of a 2D image with an odd extent, straight from the level above.
 *
 * Tiles of such a level overlap and are ragged, which costs more than another launch. What limits a
 * plain kernel is the number of its surface reads, nine for each texel. So a lane builds a small
 * patch, whose texels share their rows and columns, and reads 16 bytes at a time.
 */
#ifndef WEIR_KERNELS_MIP_DIRECT_CUH
#define WEIR_KERNELS_MIP_DIRECT_CUH

#include "mip_mean.cuh"
#include "mip_taps.cuh"

enum { MIP_DIRECT_TAPS = 5 }; /* The most along either axis of a patch. */

/* Reads the taps of `count` texels of the next level, from texel `x` of it on. */
SPECIALIZED void mip_direct_row(weir_surf source, uint32_t bytes, int32_t x, int32_t y,
                                uint32_t count, bool is_odd, texel taps[MIP_DIRECT_TAPS]) {
    /* A read that reaches past the row's end gives nothing, so a last single texel takes less. */
    if (bytes == 4 && count == 1) {
        const weir_uint2 pair = weir_surf_read_u32x2(source, weir_at2d(x, y));
        taps[0].x = pair.x;
        taps[1].x = pair.y;
        if (is_odd)
            taps[2] = texel_read(source, weir_at2d(2 * x + 2, y), bytes);
        return;
    }
    const int32_t width = WEIR__MIP_PATCH_WIDTH(bytes);
    texel_read_run(source, weir_at2d(x / width, y), bytes, 2 * (uint32_t)width, taps);
    if (is_odd)
        taps[2 * (size_t)width] = texel_read(source, weir_at2d(2 * (x + width), y), bytes);
}

/* Rows below the image read as zero, and what is built of them is not written. */
SPECIALIZED void mip_direct_read(const weir__mip_params *params, uint32_t bytes, uint32_t x,
                                 uint32_t y, uint32_t count, texel *taps) {
    const uint32_t last = 2 * WEIR__MIP_PATCH_HEIGHT(bytes);
    UNROLLED for (uint32_t row = 0; row <= last; row++) {
        if (row < last || params->extent[1] % 2)
            mip_direct_row(params->surfaces[0], bytes, (int32_t)x, (int32_t)(2 * y + row), count,
                           params->extent[0] % 2, &taps[(size_t)row * MIP_DIRECT_TAPS]);
    }
}

/* The texel whose taps start at `first`, among rows of MIP_DIRECT_TAPS. */
SPECIALIZED texel mip_direct_mean(const texel *first, mip_taps across, mip_taps down,
                                  weir__mip_format format) {
    integer_sums integers = {{0}, {0}, 0};
    float_sums floats = {{0}, {0}, 0};
    UNROLLED for (uint32_t i = 0; i < 9; i++) {
        const uint32_t column = i % 3, row = i / 3;
        const texel value = first[row * MIP_DIRECT_TAPS + column];
        const uint32_t area =
            (uint32_t)mip_weight(across, column) * (uint32_t)mip_weight(down, row);
        /* An even axis has no third tap. Its weight is zero, but an infinity times that is not. */
        if (format.sum_bits)
            integer_add(&integers, format, value, area);
        else if ((column < 2 || across.count == 3) && (row < 2 || down.count == 3))
            float_add(&floats, format, value, (double)area);
    }
    const uint32_t total = across.total * down.total;
    return format.sum_bits ? integer_mean(&integers, format, total)
                           : float_mean(&floats, format, (double)total);
}

/* Both extents are at least 2, and their product fits 32 bits. */
SPECIALIZED void mip_direct(const weir__mip_params *params, weir__mip_format format) {
    srgb_load_tables(format.is_srgb);
    const uint32_t bytes = mip_texel_bytes(format), *extent = params->extent;
    const uint32_t width = WEIR__MIP_PATCH_WIDTH(bytes), height = WEIR__MIP_PATCH_HEIGHT(bytes);
    /* Lanes go down strips of patches, so that a warp reads whole tiles of the array. */
    const uint32_t lane = weir_local_index(0), strip = lane / (MIP_STRIP * WEIR__MIP_DIRECT_DOWN);
    const uint32_t x =
        (weir_block_index(0) * WEIR__MIP_DIRECT_ACROSS + strip * MIP_STRIP + lane % MIP_STRIP) *
        width;
    const uint32_t y =
        (weir_block_index(1) * WEIR__MIP_DIRECT_DOWN + lane / MIP_STRIP % WEIR__MIP_DIRECT_DOWN) *
        height;
    if (x >= extent[0] / 2 || y >= extent[1] / 2)
        return;
    const uint32_t count = x + width <= extent[0] / 2 ? width : 1;

    texel taps[MIP_DIRECT_TAPS * MIP_DIRECT_TAPS] = {{0, 0, 0, 0}};
    /* With the count a constant in each call, no branch comes between one call's reads. */
    if (count == width)
        mip_direct_read(params, bytes, x, y, width, taps);
    else
        mip_direct_read(params, bytes, x, y, 1, taps);
    UNROLLED for (uint32_t row = 0; row < height; row++) {
        texel built[2];
        UNROLLED for (uint32_t i = 0; i < width; i++) {
            built[i] = mip_direct_mean(&taps[(size_t)2 * (row * MIP_DIRECT_TAPS + i)],
                                       mip_taps_at(extent[0], x + i),
                                       mip_taps_at(extent[1], y + row), format);
        }
        if (y + row >= extent[1] / 2)
            return;
        if (count == 2)
            texel_write_pair(params->surfaces[1], weir_at2d((int32_t)x / 2, (int32_t)(y + row)),
                             bytes, built);
        else
            texel_write(params->surfaces[1], weir_at2d((int32_t)x, (int32_t)(y + row)), bytes,
                        built[0]);
    }
}

#define MIP_DIRECT_KERNEL(name, ...)                                                               \
    WEIR_KERNEL(mip_direct_##name, (weir__mip_params, params)) {                                   \
        mip_direct(&params, mip_common(__VA_ARGS__));                                              \
    }
WEIR__MIP_WIDE(MIP_DIRECT_KERNEL)

#endif
