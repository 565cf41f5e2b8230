/* Resizes, rotates and cuts views from images. Any thread may call these functions. */
#ifndef WARP_WARP_H
#define WARP_WARP_H

#include <weir/weir.h>

#include "map.h"

/* How pixels lie in host memory. Rows and planes are packed, as in ffmpeg's rawvideo. */
typedef enum warp_format { WARP_RGBA, WARP_NV12, WARP_YUV420P, WARP_RGBA64 } warp_format;

/* The part of a whole panorama that a source shows, as fractions. All zero is the whole. */
typedef struct warp_part {
    double left, top, width, height;
} warp_part;

/* What to do to an image. All zero leaves it unchanged. Angles are finite, and in degrees. */
typedef struct warp_request {
    uint32_t width, height; /* Of the output. A side that is zero keeps the source's shape. */
    double rotate;          /* Clockwise. */
    bool is_view;           /* The source is an equirectangular panorama. */
    double yaw, pitch;      /* To the right, and up. */
    double fov;             /* Horizontal, above 0 and below 180. */
    warp_part part;         /* For a view. */
    double scale;           /* Of the source's size, for an output with no side given. Zero is 1. */
    warp_format source_format, result_format; /* WARP_RGBA64 is for both or neither. */
    /* Of both, where they are YUV. By default, the size of the first that is gives the matrix. */
    weir_color_matrix matrix;
    bool is_full_range;
    bool is_opaque; /* An RGBA source's alpha is full everywhere. */
    bool is_flat;   /* Show the picture over `background`, as a YUV result always does. */
    uint8_t background[3];
} warp_request;

/* A request, worked out for one size of source. */
typedef struct warp_plan {
    uint32_t source_width, source_height;
    uint32_t level; /* The mip level to sample. At 0, no mipmap is needed. */
    double
        shrink; /* Source pixels for each of the output's, on the axis with fewer. 0 for a view. */
    warp_map map;              /* Has the output's size. */
    weir_image source, result; /* Their layouts, without memory. */
    size_t source_bytes, result_bytes;
    bool is_one_blit; /* weir_blit can do it all, so a graph needs no texture and no warp kernel. */
} warp_plan;

warp_plan warp_make_plan(const warp_request *request, uint32_t source_width,
                         uint32_t source_height);

/* Says whether a graph for one plan also serves the other, if their YUV options are the same. */
bool warp_plans_match(const warp_plan *a, const warp_plan *b);

/* Holds the kernel "warp", which takes a texture, a buffer and a warp_map: see warp.cu. */
extern const weir_kernels warp_kernels;

/* Loads that kernel. Waits for the device. */
weir_status warp_load_kernel(weir_context *context, weir_kernel **out);

/*
 * Warps an image that is on the device into `out`, as packed RGBA. `level` is the plan's level of
 * an alpha-weighted mipmap, or a plain array for level 0.
 */
weir_status warp_sample(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                        weir_array *level, weir_buffer *out);

/* warp_sample() in two halves, for a level that is sampled again and again. */
weir_status warp_create_texture(weir_array *level, weir_texture **out);
weir_status warp_sample_texture(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                                weir_texture *texture, weir_buffer *out);

/* One plan as an executable, which owns its device memory and belongs to no host memory. */
typedef struct warp_graph {
    weir_graph_exec *exec;
    weir_node *upload, *download;
} warp_graph;

/* Captures an upload, all that the plan needs on the device, and a download. */
weir_status warp_capture(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                         warp_graph *out);

/* Warps host memory `in` to `out`. Launches of one graph take turns, so use several to overlap. */
weir_status warp_launch(weir_stream *stream, const warp_graph *graph, weir_span in, weir_span out);

/* Releases the graph and zeroes it. Launches that are in flight go on. */
void warp_clear(warp_graph *graph);

#endif
