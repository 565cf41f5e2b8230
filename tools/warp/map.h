/* The kernel's parameters. Both the host and the device compile this file. */
#ifndef WARP_MAP_H
#define WARP_MAP_H

#include <stdint.h>

/* The function x * across + y * down. */
typedef struct warp_linear {
    float across, down;
} warp_linear;

/* One of the two tents whose product is the filter. Its argument is an offset in texels. */
typedef struct warp_tent {
    warp_linear ramp; /* The weight is 1 - |ramp|, or zero. */
    float lean;       /* In the row at offset y, the peak is at x = lean * y... */
    float reach;      /* ...and the weight is zero from this far to either side. */
} warp_tent;

typedef struct warp_map {
    uint32_t width, height;            /* Of the output. */
    int32_t level_width, level_height; /* Of the mip level that is sampled. */
    /* From the output's centre, in pixels, to the level's centre in texels. For a view, to the
     * image plane of a camera whose focal length is 1. */
    warp_linear u, v;

    warp_tent tents[2];
    float row_reach;        /* The filter is zero from this many rows above and below its centre. */
    uint32_t has_outside;   /* Some of the output is not covered by the source. */
    uint32_t is_over_black; /* Multiply colours by alpha, for an output that has none. */

    uint32_t is_view;
    float yaw_turns; /* From -0.5 to 0.5. */
    float sin_pitch, cos_pitch;
} warp_map;

#endif
