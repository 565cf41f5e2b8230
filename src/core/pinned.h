/* Pinned host memory: cached blocks, staging rings, and the words of lanes. Inside a scope. */
#ifndef WEIR_CORE_PINNED_H
#define WEIR_CORE_PINNED_H

#include "core/context.h"
#include "core/hoard.h"

/* The device addresses a block by its host address. Give it back with weir__cache_put(). */
typedef struct weir__pinned {
    weir__cached cached;
    char *host;
} weir__pinned;

weir_status weir__pinned_get(weir_context *context, size_t size, weir__pinned **out);

/* A stream that grows its ring through every size at once still holds less than 32 MiB. */
#define WEIR__LARGEST_RING (24 * WEIR__MIB)
#define WEIR__SMALLEST_RING (4 * WEIR__KIB)

/* An internal handle. Its bytes count against the context's staging limit. */
typedef struct weir__ring {
    weir__handle handle;
    weir__pinned *block;
    size_t size;
} weir__ring;

/* The size of ring that serves a copy of so many bytes at full speed. */
size_t weir__ring_size_for(uint64_t bytes);

bool weir__staging_has_room(const weir_context *context, size_t size);

/* Makes a ring of `size` bytes, or a smaller one down to `least` when the limit is near. */
weir_status weir__ring_create(weir_context *context, size_t size, size_t least, weir__ring **out);

/* A lane, for weir__executor_return_lane() or for good. */
weir_status weir__take_lane(weir_context *context, weir__lane **out);
void weir__free_word_blocks(weir_context *context);

#endif
