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

/* One access of 4, 8 or 16 bytes, to which both pointers are aligned. */
SPECIALIZED void copy_unit(void *dst, const void *src, uint32_t bytes) {
#ifdef __CUDACC__
    if (bytes == 16)
        *(uint4 *)dst = *(const uint4 *)src;
    else if (bytes == 8)
        *(uint2 *)dst = *(const uint2 *)src;
    else
        *(uint32_t *)dst = *(const uint32_t *)src;
#else
    memcpy(dst, src, bytes);
#endif
}

SPECIALIZED void copy_units(const weir__copy_params *p, copy_side to, copy_side from,
                            uint32_t bytes) {
    const uint32_t x = weir_thread_x(), top = weir_thread_y() * WEIR__COPY_ROWS;
    if (x >= p->num_units)
        return;
    const texel value = {p->value[0], p->value[1], p->value[2], p->value[3]};
    texel units[WEIR__COPY_ROWS];
    UNROLLED for (uint32_t i = 0; i < WEIR__COPY_ROWS; i++) {
        units[i] = value;
        if (from == COPY_ARRAY && top + i < p->num_rows)
            units[i] = texel_read(p->src.surface, copy_at(p->src, x, top + i), bytes);
        if (from == COPY_LINEAR && top + i < p->num_rows)
            copy_unit(&units[i], copy_row(p, top + i) + (size_t)x * bytes, bytes);
    }
    UNROLLED for (uint32_t i = 0; i < WEIR__COPY_ROWS; i++) {
        if (to == COPY_ARRAY && top + i < p->num_rows)
            texel_write(p->dst.surface, copy_at(p->dst, x, top + i), bytes, units[i]);
        if (to == COPY_LINEAR && top + i < p->num_rows)
            copy_unit(copy_row(p, top + i) + (size_t)x * bytes, &units[i], bytes);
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
