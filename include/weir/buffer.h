/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Buffers: linear memory that the device can reach. */
#ifndef WEIR_BUFFER_H
#define WEIR_BUFFER_H

#include <weir/base.h>

/** How to create a buffer. */
typedef struct weir_buffer_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t is_pinned;   /**< Host memory that both sides can address. Default: device memory. */
    const char *label;    /**< Names the handle in errors. Copied. */
    uint64_t size;        /**< In bytes. Zero makes an empty buffer, which works as any other. */
    /** It starts as zeroes. Default: undefined, and often what a released buffer held. */
    uint32_t is_zeroed;
    uint32_t reserved; /**< Zero. */
} weir_buffer_options;

/** Makes a `weir_buffer_options *` from designated initializers. */
#define WEIR_BUFFER_OPTIONS(...) WEIR_OPTIONS(weir_buffer_options, __VA_ARGS__)

/**
 * Creates a buffer, ready for any stream.
 *
 * Device memory comes from the context's stream-ordered pool, and returns to it once every stream
 * and graph that used it has finished. Can wait if memory has run out, to empty the cache. A new
 * pinned buffer takes milliseconds to pin.
 *
 * With `is_zeroed`, pinned memory is zero on return. Device memory is zeroed without a wait, ahead
 * of all that the context's streams get after this call, syncs and event records included. Other
 * code that uses the memory must come after one of those.
 */
WEIR_API weir_status weir_buffer_create(weir_context *context, const weir_buffer_options *options,
                                        weir_buffer **out);

/**
 * Creates a device buffer for the work that follows in `stream`. Release it to free it.
 *
 * In a graph of weir's this is a node, and the memory belongs to the graph: each executable gets
 * its own when it is instantiated, so several can run at once, and its contents do not carry over
 * from launch to launch. With `is_zeroed`, the node zeroes it in each launch. Such a buffer has no
 * address, cannot back a texture, and works only in graphs. One that is made after its release may
 * get its memory. On any other stream this is
 * weir_buffer_create(). Can wait as that does.
 */
WEIR_API weir_status weir_buffer_alloc(weir_stream *stream, const weir_buffer_options *options,
                                       weir_buffer **out);

/**
 * Makes a buffer over `size` bytes of the program's own memory, and pins them in place. Copies of
 * the buffer then need no staging, and kernels can use it. Ranges may have any alignment, and may
 * overlap, also between contexts. Memory that other code has pinned is used as it is.
 *
 * Memory that the driver cannot pin, such as a read-only mapping, still makes a buffer, but a
 * staged one: see weir_buffer_is_pinned().
 *
 * A release never waits, so the memory is unpinned a little later. **Free it only once `destroy` in
 * the options has run**, or without one, after weir_context_trim() or weir_wait_for_teardown().
 *
 * Pinning takes milliseconds. Can wait if it must first unpin memory of a released buffer.
 */
WEIR_API weir_status weir_buffer_pin(weir_context *context, void *host, size_t size,
                                     const weir_wrap_options *options, weir_buffer **out);

/**
 * Says whether `buffer` is host memory that the device can reach. False for device memory, and for
 * a staged buffer of weir_buffer_pin(), which has no address, and which only copies can use.
 */
WEIR_API bool weir_buffer_is_pinned(const weir_buffer *buffer);

/**
 * Makes a buffer of `size` bytes of `buffer`, or none, from `offset_bytes` on. Retains `buffer`.
 */
WEIR_API weir_status weir_buffer_slice(weir_buffer *buffer, size_t offset_bytes, size_t size,
                                       weir_buffer **out);

/** Returns the size in bytes, or 0 if `buffer` is not a buffer. */
WEIR_API size_t weir_buffer_get_size(const weir_buffer *buffer);

/** Returns the address that kernels see (a `CUdeviceptr`), or 0 if `buffer` has none. */
WEIR_API uint64_t weir_buffer_get_address(const weir_buffer *buffer);

/** Returns the host's pointer to a pinned or staged buffer, or NULL for anything else. */
WEIR_API void *weir_buffer_get_host(const weir_buffer *buffer);

#endif
