/* A small cache of slots: host memory for one shape of image, and the graph captured over it. */
#ifndef WARP_SLOTS_H
#define WARP_SLOTS_H

#include "warp.h"

enum { NUM_SLOTS = 8 };

typedef struct slot {
    uint32_t width, height; /* Of the images that it is taken for. */
    size_t size;            /* Of both blocks together, and zero in an empty slot. */
    uint64_t last_used;
    bool is_taken;
    uint8_t *in, *out; /* NULL if memory ran out. */
    /* The taker makes these, and they stay for the next one. */
    weir_stream *stream;
    weir_graph_exec *exec;
    uint32_t captured_width;
} slot;

/* Starts as zeros. Only the loop's thread touches it. */
typedef struct slots {
    slot all[NUM_SLOTS];
    uint64_t clock;
} slots;

/* Takes a slot for the plan, if possible one that has run it before. NULL: retry after a return. */
slot *slots_take(slots *cache, const warp_plan *plan);

/* The slot's stream must be idle. */
void slots_return(slot *taken);

void slots_free(slots *cache);

#endif
