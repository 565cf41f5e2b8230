#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Changed only while no block is live. */
static weir_allocator_fn hook;
static void *hook_data;
static atomic_size_t live_blocks;

weir_status weir_set_allocator(weir_allocator_fn allocator, void *data) {
    weir__name_call(__func__, NULL);
    size_t live = atomic_load(&live_blocks);
    if (live)
        return weir__fail(WEIR_ERR_INVALID_STATE,
                          "%zu blocks are in use; release every handle and call "
                          "weir_wait_for_teardown first",
                          live);
    hook = allocator;
    hook_data = data;
    return WEIR_OK;
}

static void *resize(void *block, size_t size) {
    void *resized = NULL;
    if (size <= PTRDIFF_MAX)
        resized = hook ? hook(block, size, hook_data) : realloc(block, size);
    if (!resized)
        weir__report(WEIR_ERR_OUT_OF_MEMORY, "no host memory for %zu bytes", size);
    else if (!block)
        atomic_fetch_add_explicit(&live_blocks, 1, memory_order_relaxed);
    return resized;
}

static size_t saturating_product(size_t count, size_t size) {
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

void *weir__alloc_raw(size_t size) {
    return resize(NULL, size ? size : 1);
}

void *weir__alloc(size_t size) {
    void *block = weir__alloc_raw(size);
    return block ? memset(block, 0, size) : NULL;
}

void *weir__alloc_array(size_t count, size_t size) {
    return weir__alloc(saturating_product(count, size));
}

void weir__free(void *block) {
    if (!block)
        return;
    if (hook)
        hook(block, 0, hook_data);
    else
        free(block);
    atomic_fetch_sub_explicit(&live_blocks, 1, memory_order_release);
}

weir_status weir__reserve(void *items, size_t *capacity, size_t count, size_t size) {
    if (count <= *capacity)
        return WEIR_OK;
    size_t grown = WEIR__MAX(WEIR__MAX(count, *capacity * 2), 8);
    void *block;
    memcpy(&block, items, sizeof block);
    block = resize(block, saturating_product(grown, size));
    if (!block)
        return WEIR_ERR_OUT_OF_MEMORY;
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return WEIR_OK;
}
