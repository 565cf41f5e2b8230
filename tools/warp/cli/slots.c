#include "slots.h"

#include <stdlib.h>

#include "image.h"

/* For all slots together. An image that needs more than this runs alone. */
#define BUDGET_BYTES ((size_t)512 << 20)

static void empty(slot *idle) {
    weir_release(idle->exec);
    weir_release(idle->stream);
    free(idle->in);
    free(idle->out);
    *idle = (slot){0};
}

static slot *find_match(slots *cache, const warp_plan *plan) {
    for (slot *at = cache->all; at < cache->all + NUM_SLOTS; at++)
        if (!at->is_taken && at->width == plan->source_width && at->height == plan->source_height)
            return at;
    return NULL;
}

/* Empties idle slots, oldest first, until there is an empty one and `size` fits the budget. */
static slot *make_room(slots *cache, size_t size) {
    for (;;) {
        slot *vacant = NULL, *oldest = NULL;
        size_t used = 0;
        for (slot *at = cache->all; at < cache->all + NUM_SLOTS; at++) {
            used += at->size;
            if (at->size == 0)
                vacant = at;
            else if (!at->is_taken && (!oldest || at->last_used < oldest->last_used))
                oldest = at;
        }
        if (vacant && (used == 0 || used + size <= BUDGET_BYTES))
            return vacant;
        if (!oldest)
            return NULL;
        empty(oldest);
    }
}

static slot *make_slot(slots *cache, const warp_plan *plan) {
    size_t in_size = image_bytes(plan->source_width, plan->source_height);
    size_t out_size = image_bytes(plan->map.width, plan->map.height);
    slot *made = make_room(cache, in_size + out_size);
    if (made)
        *made = (slot){.width = plan->source_width,
                       .height = plan->source_height,
                       .size = in_size + out_size,
                       .in = malloc(in_size),
                       .out = malloc(out_size)};
    return made;
}

slot *slots_take(slots *cache, const warp_plan *plan) {
    slot *found = find_match(cache, plan);
    if (!found)
        found = make_slot(cache, plan);
    if (found) {
        found->last_used = ++cache->clock;
        found->is_taken = true;
    }
    return found;
}

void slots_return(slot *taken) {
    taken->is_taken = false;
    if (!taken->exec)
        empty(taken);
}

void slots_free(slots *cache) {
    for (slot *at = cache->all; at < cache->all + NUM_SLOTS; at++)
        empty(at);
}
