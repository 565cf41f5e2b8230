/* What the library passes to the blit kernels, and the geometry that both of them work out. */
#ifndef WEIR_KERNELS_BLIT_PARAMS_H
#define WEIR_KERNELS_BLIT_PARAMS_H

#include <weir/blit.h>
#include <weir/kernel/define.h>

/* A block's threads, the rows that each writes, and the columns that each of `blit_tensor` writes.
 */
enum { WEIR__BLIT_COLUMNS = 32, WEIR__BLIT_ROWS = 4, WEIR__BLIT_TURNS = 4, WEIR__BLIT_RUN = 4 };

/* It is small, as all sources have to fit a launch's 4 KiB. A width of zero is no image. */
typedef struct weir__blit_image {
    uint64_t planes[3]; /* Addresses, or surfaces. */
    uint32_t pitches[3];
    uint16_t size[2];
    uint16_t first[2]; /* Of the region. */
    uint16_t count[2];
    uint8_t format;
    uint8_t matrix; /* Never WEIR_MATRIX_BY_SIZE. */
    uint8_t siting;
    bool is_full_range;
    bool is_array;
    bool is_transposed;  /* The destination's rows run along its columns. */
    bool is_reversed[2]; /* By its own axes. */
} weir__blit_image;

typedef struct weir__blit_params {
    weir__blit_image dst;
    uint64_t image_pitch;
    uint64_t boxes; /* Or zero. */
    float fill[3];
    float scale[3];
    float offset[3];
    uint8_t type;
    uint8_t fit;
    uint8_t filter;
    uint8_t num_sources;
    weir__blit_image sources[WEIR_MAX_BLIT_SOURCES];
} weir__blit_params;

/* A run of pixels along one axis. */
typedef struct weir__blit_range {
    uint32_t first;
    uint32_t count;
} weir__blit_range;

/* For one axis of the source: what is read, and where it goes along the axis that it lands on. */
typedef struct weir__blit_axis {
    weir__blit_range from;
    weir__blit_range to;
} weir__blit_axis;

WEIR_DEVICE bool weir__blit_is_yuv(uint32_t format) {
    return format >= WEIR_IMAGE_NV12;
}

/* Narrows it to the nearest whole number of pixels, around its middle, in steps of `unit`. */
WEIR_DEVICE void weir__blit_narrow(weir__blit_range *range, uint32_t dividend, uint32_t divisor,
                                   uint32_t unit) {
    const uint32_t units = (2 * dividend + divisor * unit) / (2 * divisor * unit);
    const uint32_t count = (units ? units : 1) * unit;
    if (count >= range->count)
        return;
    range->first += (range->count - count) / (2 * unit) * unit;
    range->count = count;
}

/* Takes the region in `from`, and sets the rest. No product overflows, as no side exceeds 2^15. */
WEIR_DEVICE void weir__blit_place(const weir__blit_image *dst, uint32_t fit, bool is_transposed,
                                  weir__blit_axis *x, weir__blit_axis *y) {
    x->to.first = y->to.first = 0;
    x->to.count = is_transposed ? dst->size[1] : dst->size[0];
    y->to.count = is_transposed ? dst->size[0] : dst->size[1];
    const uint32_t wide = x->from.count * y->to.count;
    const uint32_t tall = y->from.count * x->to.count;
    /* No chroma sample may lie across a letterbox's edge. */
    const uint32_t unit = weir__blit_is_yuv(dst->format) ? 2 : 1;
    if (fit == WEIR_FIT_LETTERBOX && wide > tall)
        weir__blit_narrow(&y->to, tall, x->from.count, unit);
    else if (fit == WEIR_FIT_LETTERBOX && wide < tall)
        weir__blit_narrow(&x->to, wide, y->from.count, unit);
    else if (fit == WEIR_FIT_CROP && wide > tall)
        weir__blit_narrow(&x->from, tall, y->to.count, 1);
    else if (fit == WEIR_FIT_CROP && wide < tall)
        weir__blit_narrow(&y->from, wide, x->to.count, 1);
}

#endif
