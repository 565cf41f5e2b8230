/*
 * Buffers, and what kind of memory an address is. A buffer is constant after creation, so any
 * thread may use it without a lock. Work retains it, so its memory is idle by its last release.
 */
#ifndef WEIR_MEMORY_BUFFER_H
#define WEIR_MEMORY_BUFFER_H

#include <weir/buffer.h>

#include "core/foreign_backing.h"
#include "memory/pinned.h"
#include "memory/registration.h"

/* handle.device_id is its address. */
struct weir_buffer {
    weir__handle handle;
    uint64_t size;
    char *host;             /* NULL for device memory. */
    weir__cached *cached;   /* Its memory, if that returns to the cache. */
    weir_buffer *parent;    /* For a slice. */
    weir__user_data *owner; /* Of wrapped memory. */
    uint64_t zeroing;       /* Its serial in queue/zeroing.h, or 0. A slice has its buffer's. */
    const weir__pin
        *pin; /* If weir_buffer_pin() had to ask the driver. A slice has its buffer's. */

    /*
     * For one that a graph owns: the references to it and its slices but for those of work, and
     * serials of when it was made and when those first came to zero, or 0 until then.
     */
    atomic_int num_holders;
    uint64_t taken_at;
    _Atomic uint64_t released_at;
};

/* Whether it is over memory that the driver would not pin, and so has no address. */
static inline bool weir__is_staged(const weir_buffer *buffer) {
    return buffer->pin && !buffer->pin->address;
}

/* Whether one copy, fill or texture of the driver's can take these bytes of it. */
static inline bool weir__is_direct(const weir_buffer *buffer, uint64_t offset, uint64_t size) {
    return !buffer->pin ||
           (buffer->pin->address && !weir__pin_has_seam(buffer->pin, buffer->host + offset, size));
}

/* Refuses a buffer, called `name`, for which that is false. */
weir_status weir__refuse_staged(const weir_buffer *buffer, const char *name);

/* Makes a buffer that belongs to a graph, and so is a symbol with no memory of its own. */
weir_status weir__buffer_create_symbolic(weir_context *context, const weir_buffer_options *options,
                                         weir_buffer **out);

/* With options that have been checked. Zeroing device memory is left to the caller. */
weir_status weir__buffer_create(weir_context *context, const weir_buffer_options *options,
                                weir_buffer **out);

/* Makes the public buffer on foreign device memory, with the backing's label. */
weir_status weir__buffer_from_backing(weir__foreign_backing *backing, uint64_t address, size_t size,
                                      weir_buffer **out);

typedef enum weir__memory { WEIR__ORDINARY, WEIR__PINNED, WEIR__DEVICE } weir__memory;

typedef struct weir__pointer_info {
    weir__memory memory;
    CUdeviceptr device_address;
    char *host;
    uint64_t bytes_left; /* From there to the end of its allocation. */
} weir__pointer_info;

/*
 * Memory that weir has pinned in place counts as ordinary. Only its buffer keeps it pinned, so it
 * can be unpinned before work that has just its address runs.
 */
weir_status weir__inspect_pointer(weir_context *context, uint64_t address, weir__pointer_info *out);

/* For an empty buffer, which needs no memory: an address that kernels cannot reach becomes 0. */
weir_status weir__inspect_empty(weir_context *context, uint64_t address, weir__pointer_info *out);

/* No address space is larger, so a size or an offset above this is one that has wrapped. */
#define WEIR__MOST_BYTES (UINT64_C(1) << 56)

/* The most bytes that could follow `start`. */
static inline uint64_t weir__host_room(const void *start) {
    return WEIR__MIN(UINTPTR_MAX - (uintptr_t)start, WEIR__MOST_BYTES);
}

#endif
