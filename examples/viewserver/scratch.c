#include "scratch.h"

#include <stdlib.h>

typedef struct scratch_block {
    struct scratch_block *next;
    void *address;
    size_t size;
    bool is_taken;
} scratch_block;

static scratch_block *add_block(scratch *self, size_t size) {
    scratch_block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    /* With room to spare, a buffer that grows a little gets its own block again. */
    *block = (scratch_block){.next = self->blocks, .size = size + size / 8 + 4096};
    if (self->allocate(&block->address, block->size) != 0) {
        free(block);
        return NULL;
    }
    self->blocks = block;
    self->bytes += block->size;
    return block;
}

/* A block can be reused at once, as an encoder's work runs in order. */
static int take(void *data, void **out, size_t size, native_stream stream) {
    (void)stream;
    scratch *self = data;
    scratch_block *best = NULL;
    for (scratch_block *block = self->blocks; block; block = block->next)
        if (!block->is_taken && block->size >= size && (!best || block->size < best->size))
            best = block;
    if (!best)
        best = add_block(self, size);
    if (!best)
        return -1;
    best->is_taken = true;
    *out = best->address;
    return 0;
}

static int give_back(void *data, void *address, size_t size, native_stream stream) {
    (void)size, (void)stream;
    const scratch *self = data;
    for (scratch_block *block = self->blocks; block; block = block->next)
        if (block->address == address)
            block->is_taken = false;
    return 0;
}

nvjpeg_allocator scratch_as_allocator(scratch *self) {
    return (nvjpeg_allocator){take, give_back, self};
}

void scratch_clear(scratch *self) {
    while (self->blocks) {
        scratch_block *block = self->blocks;
        self->blocks = block->next;
        self->free(block->address);
        free(block);
    }
    self->bytes = 0;
}
