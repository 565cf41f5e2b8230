/* Copies and clears through surfaces, which outrun the copy engine within device memory. */
#ifndef WEIR_KERNELS_COPY_TEXELS_CUH
#define WEIR_KERNELS_COPY_TEXELS_CUH

#include "copy_params.h"
#include "texel.cuh"

typedef enum copy_side { COPY_ARRAY, COPY_LINEAR, COPY_VALUE } copy_side;

WEIR_DEVICE weir_at copy_at(weir__copy_corner corner, uint32_t x, uint32_t y) {
    const weir_at at = {(weir_cpu_shape)corner.shape, (int32_t)(corner.x + x),
                        (int32_t)(corner.y + y), (int32_t)(corner.z + weir_block_index(2))};
    return at;
}

WEIR_DEVICE uint8_t *copy_row(const weir__copy_params *p, uint32_t y) {
    return (uint8_t *)(uintptr_t)(p->address + weir_block_index(2) * p->slice_pitch_bytes +
                                  y * p->pitch_bytes);
}

/* One access of 4, 8 or 16 bytes, to which the address is aligned. */
SPECIALIZED texel copy_load(const uint8_t *address, uint32_t bytes) {
    texel value = {0, 0, 0, 0};
#ifdef __CUDACC__
    if (bytes == 16) {
        value = *(const uint4 *)address;
    } else if (bytes == 8) {
        const uint2 pair = *(const uint2 *)address;
        value = make_uint4(pair.x, pair.y, 0, 0);
    } else {
        value.x = *(const uint32_t *)address;
    }
#else
    memcpy(&value, address, bytes);
#endif
    return value;
}

SPECIALIZED void copy_store(uint8_t *address, uint32_t bytes, texel value) {
#ifdef __CUDACC__
    if (bytes == 16)
        *(uint4 *)address = value;
    else if (bytes == 8)
        *(uint2 *)address = make_uint2(value.x, value.y);
    else
        *(uint32_t *)address = value.x;
#else
    memcpy(address, &value, bytes);
#endif
}

SPECIALIZED void copy_units(const weir__copy_params *p, copy_side to, copy_side from,
                            uint32_t bytes) {
    const uint32_t x = weir_thread_x(), step = weir_block_size(1);
    const uint32_t top = weir_block_index(1) * step * WEIR__COPY_ROWS + weir_local_index(1);
    if (x >= p->num_units)
        return;
    const texel value = {p->value[0], p->value[1], p->value[2], p->value[3]};
    texel units[WEIR__COPY_ROWS];
    UNROLLED for (uint32_t i = 0; i < WEIR__COPY_ROWS; i++) {
        const uint32_t y = top + i * step;
        units[i] = value;
        if (from == COPY_ARRAY && y < p->num_rows)
            units[i] = texel_read(p->src.surface, copy_at(p->src, x, y), bytes);
        if (from == COPY_LINEAR && y < p->num_rows)
            units[i] = copy_load(copy_row(p, y) + (size_t)x * bytes, bytes);
    }
    UNROLLED for (uint32_t i = 0; i < WEIR__COPY_ROWS; i++) {
        const uint32_t y = top + i * step;
        if (to == COPY_ARRAY && y < p->num_rows)
            texel_write(p->dst.surface, copy_at(p->dst, x, y), bytes, units[i]);
        if (to == COPY_LINEAR && y < p->num_rows)
            copy_store(copy_row(p, y) + (size_t)x * bytes, bytes, units[i]);
    }
}

SPECIALIZED void copy_box(const weir__copy_params *p, copy_side to, copy_side from) {
    if (p->unit_bytes == WEIR__COPY_WIDE)
        copy_units(p, to, from, WEIR__COPY_WIDE);
    else if (p->unit_bytes == 8)
        copy_units(p, to, from, 8);
    else if (p->unit_bytes == 4)
        copy_units(p, to, from, 4);
    else if (from == COPY_VALUE) /* Only a clear has narrower units. */
        copy_units(p, to, from, p->unit_bytes == 2 ? 2 : 1);
}

WEIR_KERNEL(array_from_linear, (weir__copy_params, p)) {
    copy_box(&p, COPY_ARRAY, COPY_LINEAR);
}

WEIR_KERNEL(array_to_linear, (weir__copy_params, p)) {
    copy_box(&p, COPY_LINEAR, COPY_ARRAY);
}

WEIR_KERNEL(array_to_array, (weir__copy_params, p)) {
    copy_box(&p, COPY_ARRAY, COPY_ARRAY);
}

WEIR_KERNEL(array_clear, (weir__copy_params, p)) {
    copy_box(&p, COPY_ARRAY, COPY_VALUE);
}

#endif
