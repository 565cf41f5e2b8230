/*
 * Memory for one nvJPEG encoder. Left alone, nvJPEG calls cudaFree whenever a buffer has to grow.
 * That waits for the whole device, and meanwhile the driver holds up the loop's calls too. Here a
 * freed block is kept for reuse instead, until the server ends.
 */
#ifndef VIEWSERVER_SCRATCH_H
#define VIEWSERVER_SCRATCH_H

#include <stdatomic.h>

#include "nvjpeg.h"

/* One native launch at a time uses it, and any thread may read `bytes`. */
typedef struct scratch {
    int (*allocate)(void **out, size_t size);
    int (*free)(void *address);
    struct scratch_block *blocks;
    _Atomic uint64_t bytes;
} scratch;

nvjpeg_allocator scratch_as_allocator(scratch *self);

/* Gives every block back to the driver. Waits for the device. */
void scratch_clear(scratch *self);

#endif
