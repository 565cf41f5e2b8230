/* The kernel's parameters. Both the host and the device compile this file. */
#ifndef WARP_MAP_H
#define WARP_MAP_H

#include <stdint.h>

#define WARP_FAR 1e9F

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

/* Where a panorama lies along one axis of the sphere. */
typedef struct warp_arc {
    float whole, start; /* In the source's pixels: the whole axis, and where the source starts. */
    float scale;        /* Texels of the level for each of those pixels. */
    float low, high;    /* The source's edges in texels. WARP_FAR away where it has none. */
} warp_arc;

typedef struct warp_map {
    uint32_t width, height;            /* Of the output. */
    int32_t level_width, level_height; /* Of the mip level that is sampled. */
    /* From the output's centre, in pixels, to the level's centre in texels. For a view, to the
     * image plane of a camera whose focal length is 1. */
    warp_linear u, v;

    warp_tent tents[2];
    float row_reach;      /* The filter is zero from this many rows above and below its centre. */
    uint32_t has_outside; /* A turn leaves some of the output uncovered. */

    uint32_t is_deep; /* The output has 16 bits a sample. */
    uint32_t is_flat; /* The output is opaque, and shows the picture over `background`. */
    float background[3];

    uint32_t is_view;
    float yaw_turns; /* From -0.5 to 0.5. */
    float sin_pitch, cos_pitch;
    float pixel_size; /* On the image plane. */
    warp_arc longitude, latitude;
} warp_map;

#endif
