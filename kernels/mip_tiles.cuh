/*
 * Several mip levels in one launch, for any format, shape and size.
 *
 * A block owns a tile of the last level, and builds what that tile depends on in each level before
 * it. It keeps each of those in shared memory for the next, because a surface write is not reliably
 * visible within its launch. An odd extent makes neighbours overlap: both compute the overlap, and
 * only its owner writes it.
 */
#ifndef WEIR_KERNELS_MIP_TILES_CUH
#define WEIR_KERNELS_MIP_TILES_CUH

#include "mip_mean.cuh"
#include "mip_taps.cuh"

/* A block's part of one level. */
typedef struct mip_box {
    uint32_t extent[3]; /* Of the whole level. */
    uint32_t first[3];
    uint32_t size[3];  /* What the block needs, from `first` on. */
    uint32_t owned[3]; /* What it writes. */
} mip_box;

/* Step 0 is the source. */
SPECIALIZED mip_box mip_box_at(const weir__mip_params *params, weir__mip_format format,
                               uint32_t step) {
    const uint32_t steps_left = params->num_steps - step;
    /* Without depth, a block has one layer. */
    mip_box box = {{1, 1, 1}, {0, 0, weir_block_index(2)}, {1, 1, 1}, {1, 1, 1}};
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        if (axis == 2 && format.shape != WEIR_CPU_3D)
            break;
        const uint32_t extent = params->extent[axis] >> step ? params->extent[axis] >> step : 1;
        const uint32_t share = params->tile[axis] << steps_left;
        /* Each odd extent ahead needs one more texel, which doubles with each step back. */
        const uint32_t needed = share + (extent & ((1U << steps_left) - 1));
        const uint32_t first = weir_block_index(axis) * share;
        const bool is_last = first + needed >= extent;
        box.extent[axis] = extent;
        box.first[axis] = first;
        box.size[axis] = is_last ? extent - first : needed;
        box.owned[axis] = is_last ? extent - first : share;
    }
    return box;
}

/* The level above the one being built: in `surface` at first, and then in `kept`. */
typedef struct mip_source {
    mip_box box;
    weir_surf surface;
    const uint32_t *kept;
    bool is_kept;
    uint32_t batch; /* 3 or 9: the taps that are read before the first is used. */
} mip_source;

/* See texel_keep(). */
enum { MIP_PLANE = WEIR__MIP_TILE_TEXELS + WEIR__MIP_TILE_TEXELS / 2 };

SPECIALIZED weir_at mip_position(const mip_box *box, weir__mip_format format, uint32_t x,
                                 uint32_t y, uint32_t z) {
    weir_at at = {(weir_cpu_shape)format.shape, (int32_t)(box->first[0] + x),
                  (int32_t)(box->first[1] + y), (int32_t)(box->first[2] + z)};
    return at;
}

/* Reads up to three texels of a row. `x` is even if there are several. */
SPECIALIZED void mip_read_row(const mip_source *source, weir__mip_format format, uint32_t x,
                              uint32_t y, uint32_t z, uint32_t count, texel taps[3]) {
    const mip_box *box = &source->box;
    const uint32_t bytes = mip_texel_bytes(format);
    if (source->is_kept) {
        const uint32_t first = (z * box->size[1] + y) * box->size[0] + x;
        UNROLLED for (uint32_t i = 0; i < 3; i++) {
            if (i < count)
                taps[i] = texel_recall(source->kept + first + i, MIP_PLANE, bytes);
        }
        return;
    }
    /* A surface read costs much the same for two small texels as for one. */
    const bool is_paired = bytes == 4 && count > 1;
    if (is_paired) {
        weir_at at = mip_position(box, format, x, y, z);
        at.x /= 2;
        const weir_uint2 pair = weir_surf_read_u32x2(source->surface, at);
        taps[0].x = pair.x;
        taps[1].x = pair.y;
    }
    UNROLLED for (uint32_t i = 0; i < 3; i++) {
        if (i < count && (i == 2 || !is_paired))
            taps[i] = texel_read(source->surface, mip_position(box, format, x + i, y, z), bytes);
    }
}

/* Computes texel (x, y, z) of the block's part of the level after `source`. */
SPECIALIZED texel mip_reduce(const mip_source *source, weir__mip_format format, uint32_t x,
                             uint32_t y, uint32_t z) {
    const mip_box *box = &source->box;
    const mip_taps across = mip_taps_at(box->extent[0], box->first[0] / 2 + x);
    const mip_taps down = mip_taps_at(box->extent[1], box->first[1] / 2 + y);
    const mip_taps deep = mip_taps_at(box->extent[2], box->first[2] / 2 + z);
    integer_sums integers = {{0}, {0}, 0};
    float_sums floats = {{0}, {0}, 0};

    const uint32_t batch = source->batch;
    ROLLED for (uint32_t k = 0; k < deep.count; k++) {
        ROLLED for (uint32_t row = 0; row == 0 || (batch == 3 && row < down.count); row++) {
            texel taps[9] = {{0, 0, 0, 0}};
            UNROLLED for (uint32_t i = 0; i < batch; i += 3) {
                if (row + i / 3 < down.count)
                    mip_read_row(source, format, 2 * x, 2 * y + row + i / 3, 2 * z + k,
                                 across.count, &taps[i]);
            }
            UNROLLED for (uint32_t i = 0; i < batch; i++) {
                if (i % 3 >= across.count || row + i / 3 >= down.count)
                    continue;
                const uint64_t area =
                    mip_weight(across, i % 3) * mip_weight(down, row + i / 3) * mip_weight(deep, k);
                if (format.sum_bits)
                    integer_add(&integers, format, taps[i], area);
                else
                    float_add(&floats, format, taps[i], (double)area);
            }
        }
    }
    const uint64_t total = (uint64_t)across.total * down.total * deep.total;
    return format.sum_bits ? integer_mean(&integers, format, total)
                           : float_mean(&floats, format, (double)total);
}

/*
 * The latencies of a batch's reads overlap. Only a format that is all constants leaves registers
 * for three rows.
 */
SPECIALIZED void mip_tiles(const weir__mip_params *params, weir__mip_format format,
                           uint32_t batch) {
    srgb_load_tables(format.is_srgb);
    if (!block_has_lane())
        return;
    /*
     * Steps alternate between two parts of a plane. Each needs at most half the room of the last.
     */
    BLOCK_SHARED uint32_t kept[4 * MIP_PLANE];
    mip_source source = {mip_box_at(params, format, 0), params->surfaces[0], kept, false, batch};

    ROLLED for (uint32_t step = 1; step <= params->num_steps; step++) {
        const mip_box box = mip_box_at(params, format, step);
        uint32_t *built = kept + (step % 2 ? 0 : WEIR__MIP_TILE_TEXELS);
        BLOCK_EACH(i, box.size[0] * box.size[1] * box.size[2]) {
            const uint32_t x = i % box.size[0], row = i / box.size[0];
            const uint32_t z = format.shape == WEIR_CPU_3D ? row / box.size[1] : 0;
            const uint32_t y = row - z * box.size[1];
            const texel value = mip_reduce(&source, format, x, y, z);
            texel_keep(built + i, MIP_PLANE, mip_texel_bytes(format), value);
            if (x < box.owned[0] && y < box.owned[1] && z < box.owned[2])
                texel_write(params->surfaces[step], mip_position(&box, format, x, y, z),
                            mip_texel_bytes(format), value);
        }
        BLOCK_BARRIER();
        source.box = box;
        source.kept = built;
        source.is_kept = true;
    }
}

SPECIALIZED void mip_tiles_any(const weir__mip_params *params, uint32_t sum_bits) {
    weir__mip_format format = params->format;
    format.sum_bits = sum_bits;
    mip_tiles(params, format, 3);
}

WEIR_KERNEL(mip_tiles_float, (weir__mip_params, params)) {
    mip_tiles_any(&params, 0);
}

WEIR_KERNEL(mip_tiles_sum64, (weir__mip_params, params)) {
    mip_tiles_any(&params, 64);
}

WEIR_KERNEL(mip_tiles_sum128, (weir__mip_params, params)) {
    mip_tiles_any(&params, 128);
}

WEIR_KERNEL(mip_tiles_rgba8, (weir__mip_params, params)) {
    weir__mip_format format = mip_common(8, 4, 64, params.format.is_srgb);
    format.shape = params.format.shape;
    format.is_alpha_weighted = params.format.is_alpha_weighted;
    mip_tiles(&params, format, 3);
}

#define MIP_COMMON_KERNEL(name, ...)                                                               \
    WEIR_KERNEL(mip_tiles_##name, (weir__mip_params, params)) {                                    \
        mip_tiles(&params, mip_common(__VA_ARGS__), 9);                                            \
    }
WEIR__MIP_WIDE(MIP_COMMON_KERNEL)
WEIR__MIP_NARROW(MIP_COMMON_KERNEL)

#endif
