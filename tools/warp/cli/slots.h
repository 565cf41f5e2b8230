/* Host memory for the images in flight. It is reused, because fresh pages are slow to touch. */
#ifndef WARP_SLOTS_H
#define WARP_SLOTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NUM_SLOTS = 4 };

typedef struct slot {
    uint8_t *bytes; /* NULL if memory ran out. */
    size_t size;
    bool is_taken;
} slot;

/* Starts as zeros. Only the loop's thread touches it. */
typedef struct slots {
    slot all[NUM_SLOTS];
} slots;

/* Takes a slot of `size` bytes. NULL: there is no room, so retry after a return. */
slot *slots_take(slots *cache, size_t size);

/* No work may still be using the slot's memory. */
void slots_return(slot *taken);

void slots_free(slots *cache);

#endif
