#include "slots.h"

#include <stdlib.h>

/* For all slots together. An image that needs more than this runs alone. */
#define BUDGET_BYTES ((size_t)512 << 20)

static void empty(slot *idle) {
    free(idle->bytes);
    *idle = (slot){0};
}

static slot *find_match(slots *cache, size_t size) {
    for (slot *at = cache->all; at < cache->all + NUM_SLOTS; at++)
        if (!at->is_taken && at->bytes && at->size == size)
            return at;
    return NULL;
}

/* Empties the idle slots, and fills one if `size` then fits the budget. */
static slot *make_slot(slots *cache, size_t size) {
    slot *vacant = NULL;
    size_t used = 0;
    for (slot *at = cache->all; at < cache->all + NUM_SLOTS; at++) {
        if (!at->is_taken) {
            empty(at);
            vacant = at;
        }
        used += at->size;
    }
    if (!vacant || (used > 0 && used + size > BUDGET_BYTES))
        return NULL;
    *vacant = (slot){.bytes = malloc(size), .size = size};
    return vacant;
}

slot *slots_take(slots *cache, size_t size) {
    slot *found = find_match(cache, size);
    if (!found)
        found = make_slot(cache, size);
    if (found)
        found->is_taken = true;
    return found;
}

void slots_return(slot *taken) {
    taken->is_taken = false;
}

void slots_free(slots *cache) {
    for (slot *at = cache->all; at < cache->all + NUM_SLOTS; at++)
        empty(at);
}
