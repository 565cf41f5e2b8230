/* The shape, size and format of an array or a mipmap, and the device's limits on them. */
#ifndef WEIR_TEXTURE_LAYOUT_H
#define WEIR_TEXTURE_LAYOUT_H

#include <weir/array.h>
#include <weir/kernel/abi.h>

#include "core/context.h"
#include "texture/format.h"

/* All that decides which driver object is made. Only weir__read_layout() makes one. */
typedef struct weir__layout {
    weir_cpu_shape shape; /* As kernels name it, on either device. */
    weir__element element;
    uint32_t extent[3]; /* Of level 0, as the driver takes it: zero for a missing axis. */
    uint32_t num_levels;
    bool is_mipmap;
    bool is_writable; /* Within the device's limits for surfaces. */
} weir__layout;

/* "width", "height" and "depth". */
extern const char *const weir__extent_names[3];

/* Checks the options of an array or a mipmap against the rules and the device's limits. */
weir_status weir__read_layout(weir_context *context, const weir_array_options *options,
                              bool is_mipmap, weir__layout *layout);

/* At least one, also for a missing axis. */
static inline uint32_t weir__level_extent(const weir__layout *layout, uint32_t level, int axis) {
    return WEIR__MAX(layout->extent[axis] >> level, 1U);
}

uint64_t weir__level_texels(const weir__layout *layout, uint32_t level);

/* Of all levels, packed. */
uint64_t weir__layout_bytes(const weir__layout *layout);

#endif
