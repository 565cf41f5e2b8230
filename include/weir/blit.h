/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Frames to tensors: cropping, resizing, converting and normalizing images in one pass. */
#ifndef WEIR_BLIT_H
#define WEIR_BLIT_H

#include <weir/copy.h>
#include <weir/update.h>

#define WEIR_MAX_BLIT_SOURCES 64  /**< The most sources of one blit. */
#define WEIR_MAX_BLIT_BOXES 65535 /**< The most boxes of one blit. */
#define WEIR_MAX_IMAGE_SIDE 32768 /**< The largest width or height of a ::weir_image. */

/** How an image's pixels lie in its planes. Halved sizes are rounded up. */
typedef enum weir_image_format {
    WEIR_IMAGE_RGB = 0,        /**< Red, green and blue, interleaved. */
    WEIR_IMAGE_BGR = 1,        /**< Blue, green and red, interleaved. */
    WEIR_IMAGE_RGBA = 2,       /**< With alpha, which is filtered as a colour is. */
    WEIR_IMAGE_BGRA = 3,       /**< The same, with blue first. */
    WEIR_IMAGE_RGB_PLANAR = 4, /**< A plane for each colour, as in a CHW tensor. */
    WEIR_IMAGE_BGR_PLANAR = 5, /**< The same, with blue first. */
    WEIR_IMAGE_GREY = 6,       /**< One sample, of full range. Colours become BT.601's luma. */
    WEIR_IMAGE_NV12 = 7,       /**< Y, then a plane of U and V in pairs, halved both ways. */
    WEIR_IMAGE_I420 = 8,       /**< Y, then U, then V, both halved both ways: yuv420p. */
    WEIR_IMAGE_P010 = 9,       /**< NV12 with 10 bits at the top of each 16. Only a source. */
    WEIR_IMAGE_YUYV = 10       /**< Y, U, Y and V for each two pixels of a row. Only a source. */
} weir_image_format;

/** The type of a destination's samples. Sources, and NV12 and I420, take only the first. */
typedef enum weir_sample_type {
    WEIR_SAMPLE_U8 = 0,   /**< Rounded and clamped. For P010, its 16 bits. */
    WEIR_SAMPLE_F16 = 1,  /**< A half. */
    WEIR_SAMPLE_BF16 = 2, /**< A bfloat16. */
    WEIR_SAMPLE_F32 = 3   /**< A float. */
} weir_sample_type;

/** How Y, U and V give colours. Primaries and transfer curves are not converted. */
typedef enum weir_color_matrix {
    /** As players guess it: BT.709 from a width of 1,280 or above a height of 576, else BT.601. */
    WEIR_MATRIX_BY_SIZE = 0,
    WEIR_MATRIX_BT601 = 1, /**< Standard definition, and JPEG. */
    WEIR_MATRIX_BT709 = 2, /**< High definition. */
    WEIR_MATRIX_BT2020 = 3 /**< Ultra high definition, of non-constant luminance. */
} weir_color_matrix;

/** Where a chroma sample lies among the 2 x 2 pixels that share it. */
typedef enum weir_chroma_siting {
    WEIR_CHROMA_LEFT = 0,    /**< Between the two left ones: MPEG-2, H.264 and H.265 by default. */
    WEIR_CHROMA_CENTER = 1,  /**< Between all four: JPEG. */
    WEIR_CHROMA_TOP_LEFT = 2 /**< On the first: most BT.2020 video. */
} weir_chroma_siting;

/** A rectangle of whole pixels. */
typedef struct weir_rect {
    uint32_t x;      /**< First column. */
    uint32_t y;      /**< First row. */
    uint32_t width;  /**< Columns. */
    uint32_t height; /**< Rows. */
} weir_rect;

/**
 * An image and its memory, which is `span` or else `arrays`. A zero field means its default. A
 * source that is all zeroes is no image, and gives the fill colour.
 */
typedef struct weir_image {
    weir_image_format format; /**< Default: ::WEIR_IMAGE_RGB. */
    uint32_t width;           /**< In pixels. */
    uint32_t height;          /**< In pixels. */
    weir_sample_type type;    /**< Default: bytes. */
    /**
     * All planes. `pitch_bytes` is the first plane's, and a destination's `slice_pitch_bytes` leads
     * from one image of the batch to the next. A destination cannot be ordinary host memory.
     */
    weir_span span;
    /** Of the second and third plane, in `span`. Default: just after the one before. */
    uint64_t plane_offsets[2];
    /** Of those planes. Default: the first plane's, or for I420 half of that, but at least a row.
     */
    uint64_t plane_pitches[2];
    /** For a source: a 2D array for each plane, whose rows are read as bytes. */
    weir_array *arrays[3];
    weir_color_matrix matrix;  /**< For Y, U and V. */
    uint32_t is_full_range;    /**< They span 0 to 255. Default: 16 to 235, and 16 to 240. */
    weir_chroma_siting siting; /**< For them too. */
    /** For a source: the part to read. A zero width or height reaches to the edge. */
    weir_rect region;
    uint32_t quarter_turns; /**< For a source: clockwise, 0 to 3. */
    uint32_t is_flipped_x;  /**< For a source: swap left and right, after turning. */
    uint32_t is_flipped_y;  /**< For a source: swap top and bottom, after turning. */
    uint32_t reserved[4];   /**< Zero. */
} weir_image;

/** What to do when a source's shape is not the destination's. */
typedef enum weir_fit {
    WEIR_FIT_STRETCH = 0,   /**< Scale each axis by itself. */
    WEIR_FIT_LETTERBOX = 1, /**< Keep the shape, centre it, and fill the rest. */
    WEIR_FIT_CROP = 2       /**< Keep the shape, and cut off both ends of the longer axis. */
} weir_fit;

/** How to resize. `docs/video.md` says what each equals in OpenCV, PyTorch and Pillow. */
typedef enum weir_resize_filter {
    WEIR_RESIZE_BILINEAR = 0, /**< The nearest 2 x 2 pixels. It aliases when it shrinks much. */
    WEIR_RESIZE_NEAREST = 1,  /**< The pixel under the centre. */
    WEIR_RESIZE_BICUBIC = 2,  /**< The nearest 4 x 4, with a = -0.75. */
    WEIR_RESIZE_ANTIALIAS = 3 /**< Bilinear, but as much wider as the image shrinks. */
} weir_resize_filter;

/**
 * A region that the device chooses, in the layout of torchvision's `roi_align`. Its corners are
 * rounded to whole pixels, and clipped to the source's region. What is then empty, and a box that
 * names no source, gives the fill colour.
 */
typedef struct weir_blit_box {
    float source; /**< Its index. */
    float left;   /**< In the source's pixels, before any turn. */
    float top;    /**< Likewise. */
    float right;  /**< Just past the last column. */
    float bottom; /**< Just past the last row. */
} weir_blit_box;

/** How to blit. Colours here are always red, green and blue, from 0 to 255. */
typedef struct weir_blit_options {
    uint32_t struct_size;      /**< `sizeof` this struct. */
    weir_fit fit;              /**< Default: stretch. */
    weir_resize_filter filter; /**< Default: bilinear. */
    float fill[3];             /**< The colour of a letterbox's bars, before `scale`. */
    /** Each sample is `colour * scale + offset`. Three zeroes mean 1. Not for NV12 or I420. */
    float scale[3];
    float offset[3];   /**< See `scale`. Grey takes the first of each. */
    const char *label; /**< Names the graph node. Copied. */
    /** ::weir_blit_box entries, which are read when the blit runs. Each gives one image. */
    weir_buffer *boxes;
    uint64_t num_boxes; /**< Their count. */
} weir_blit_options;

/** Makes a `weir_blit_options *` from designated initializers. */
#define WEIR_BLIT_OPTIONS(...) WEIR_OPTIONS(weir_blit_options, __VA_ARGS__)

/**
 * Writes a batch of images like `dst`, one after another: one for each source, or else one for each
 * of `boxes`. Sources may differ in all ways. The work retains all buffers and arrays.
 *
 * It is one kernel, which reads buffers, arrays and pinned memory where they are. Ordinary memory
 * is first staged to the device, and is borrowed as in weir_copy(). Can wait for that staging's
 * device memory, as weir_buffer_alloc() does.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT The detail names the image and the field that does not fit.
 */
WEIR_API weir_status weir_blit(weir_stream *stream, const weir_image *dst,
                               const weir_image *sources, size_t num_sources,
                               const weir_blit_options *options);

/** Where a blit puts a source. Set `struct_size` before asking. */
typedef struct weir_blit_mapping {
    uint32_t struct_size; /**< `sizeof` this struct. */
    weir_rect from;       /**< The part of the source that is read. */
    weir_rect to;         /**< The part of the destination that it covers. */
    /**
     * Takes a point (x, y) of the destination to the source. Axis `i` there is
     * `to_source[i][0] * x + to_source[i][1] * y + to_source[i][2]`. The first pixel spans 0 to 1.
     */
    float to_source[2][3];
    float to_dst[2][3]; /**< The other way. */
} weir_blit_mapping;

/**
 * Gives the mapping of weir_blit() for one source, to place a detector's boxes on its frame. Only
 * arithmetic: the images need no memory.
 */
WEIR_API weir_status weir_blit_get_mapping(const weir_image *dst, const weir_image *source,
                                           const weir_blit_options *options,
                                           weir_blit_mapping *mapping);

/**
 * Another image, of any size, format and region, for source `index` of a blit. It cannot be in
 * ordinary memory: for that, record a copy ahead of the blit, and bind that. `image` is read during
 * the launch's call.
 */
WEIR_API weir_binding weir_bind_blit_src(weir_node *node, uint32_t index, const weir_image *image);

/**
 * Another destination for a blit. See weir_bind_blit_src(). If the blit was recorded with sources
 * in ordinary memory, it must have the same size and format.
 */
WEIR_API weir_binding weir_bind_blit_dst(weir_node *node, const weir_image *image);

#endif
