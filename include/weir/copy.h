/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Spans, and copies between buffers and any host memory.
 *
 * Host memory is read and written in stream order, and again on every launch of a graph. Pinned
 * memory is recognised and goes direct. Ordinary memory goes through pinned chunks on worker
 * threads, so the call does not wait.
 */
#ifndef WEIR_COPY_H
#define WEIR_COPY_H

#include <weir/base.h>

/** One side of a copy. Build it with the makers below, which leave all checks to the copy. */
typedef struct weir_span {
    weir_buffer *buffer;        /**< The buffer, or NULL for host memory. */
    void *host;                 /**< The host memory, or NULL for a buffer. */
    uint64_t offset_bytes;      /**< Where the span starts in either. */
    uint64_t size;              /**< Bytes that the copy may touch from there. */
    uint64_t pitch_bytes;       /**< From one row to the next. Zero: rows are packed. */
    uint64_t slice_pitch_bytes; /**< From one slice or layer to the next. Zero: they are packed. */
    weir_destroy_fn owner;      /**< Told when weir has finished with the memory. */
    void *owner_data;           /**< Passed to `owner`. */
    uint32_t flags;             /**< Private to the makers. */
    uint32_t reserved[3];       /**< Zero. */
} weir_span;

/** What a span holds, for a copy to or from an array. */
typedef enum weir_pixels {
    WEIR_PIXELS_NATIVE = 0, /**< The array's own texels. */
    WEIR_PIXELS_RGB8 = 1,   /**< Three bytes each: red, green, blue. */
    WEIR_PIXELS_BGR8 = 2    /**< Three bytes each: blue, green, red. */
} weir_pixels;

/** The shape of a pitched copy. */
typedef struct weir_extent {
    uint64_t row_bytes;  /**< Bytes to copy from each row. */
    uint64_t num_rows;   /**< Rows in each slice. Zero means one. */
    uint64_t num_slices; /**< Slices. Zero means one. */
} weir_extent;

/** Host memory, borrowed until the work ends, or for as long as a graph holds the work. */
WEIR_API weir_span weir_span_host(const void *data, size_t size);

/** Host memory that the copy snapshots before it returns. Only a source can be a value. */
WEIR_API weir_span weir_span_value(const void *data, size_t size);

/**
 * A placeholder for any memory in a graph, which every launch fills with weir_bind_src(),
 * weir_bind_dst() or their forms for arrays. Only a builder, an editor or a capture that weir began
 * takes it.
 */
WEIR_API weir_span weir_span_unbound(size_t size);

/** A whole buffer. The work retains it. */
WEIR_API weir_span weir_span_buffer(weir_buffer *buffer);

/**
 * A whole buffer that may belong to another context, for weir_copy() and weir_copy_pitched(). The
 * work retains it, and so its context. The copy is ordered by its own stream alone.
 *
 * A GPU's stream reaches the CPU device's buffers, pinned buffers, and device memory of its own GPU
 * or of one to which it has peer access. A stream of the CPU device reaches all but a GPU's device
 * memory. The copy refuses the rest with ::WEIR_ERR_UNSUPPORTED. Can wait in the first copy
 * between two GPUs, to map memory, and for the zeroes of a buffer that was just created.
 *
 * A buffer of a lost context is refused with ::WEIR_ERR_INVALID_STATE. If that context is lost
 * before the copy ends, the request fails with that status, as does each launch of an executable
 * that has the copy. For that, later work is held until the copy has ended. A graph that other code
 * launches cannot fail.
 */
WEIR_API weir_span weir_span_peer(weir_buffer *buffer);

/** `size` bytes of `span`, from `offset_bytes` on. A copy refuses a range that is outside it. */
WEIR_API weir_span weir_span_slice(weir_span span, size_t offset_bytes, size_t size);

/**
 * `span` with gaps between its rows or slices. Zero means packed. A copy refuses a pitch that is
 * negative, or shorter than a row or a slice.
 */
WEIR_API weir_span weir_span_pitched(weir_span span, size_t pitch_bytes, size_t slice_pitch_bytes);

/**
 * `span` as packed pixels, for an array with four channels of 8 bits. On the way in alpha becomes
 * opaque, and on the way out it is dropped. Sizes and pitches count the span's own bytes.
 */
WEIR_API weir_span weir_span_pixels(weir_span span, weir_pixels pixels);

/**
 * `span` with an owner. Each call that accepts the span calls `owner(data)` once, after the last
 * possible use: when the work has ended, or when the last graph and executable that hold it have
 * gone. A call that fails never calls it.
 */
WEIR_API weir_span weir_span_owned(weir_span span, weir_destroy_fn owner, void *data);

/**
 * Copies all of `src` to the start of `dst`. The two must not overlap or have pitches. A copy of no
 * bytes is an operation like any other.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT `dst` is smaller than `src`.
 * @retval WEIR_ERR_BUSY The stream is full.
 */
WEIR_API weir_status weir_copy(weir_stream *stream, weir_span dst, weir_span src);

/**
 * Copies rows between spans that each have their own pitches. Gaps are left as they are. Fails as
 * weir_copy() does.
 */
WEIR_API weir_status weir_copy_pitched(weir_stream *stream, weir_span dst, weir_span src,
                                       weir_extent extent);

/**
 * Fills a span of a buffer with a pattern of 1, 2 or 4 bytes, which is copied. The span's start
 * and size must be multiples of `pattern_bytes`.
 */
WEIR_API weir_status weir_fill(weir_stream *stream, weir_span dst, const void *pattern,
                               size_t pattern_bytes);

#endif
