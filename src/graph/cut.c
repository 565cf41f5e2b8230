#include "graph/cut.h"

#include <stdlib.h>

#include "graph/map.h"

/*
 * `before` and `after` name the host work on either side of an item. Equal names mean equal work.
 * Where paths with different names meet, a new name is made, even if one's work includes the
 * other's: that can cost a segment more, but keeps the time linear. Names only grow along their
 * direction, so sorting by them keeps the edges' order.
 */
typedef struct place {
    uint32_t before;
    uint32_t after;
    uint32_t item;
    uint32_t passed_on; /* The name that it gives its neighbours. */
    bool is_host;
    bool is_absent;
    bool is_mixed; /* Its neighbours have given it several names. */
} place;

static void offer_name(uint32_t *name, bool *is_mixed, uint32_t offered) {
    *is_mixed |= *name && offered && *name != offered;
    *name = *name ? *name : offered;
}

static void settle_name(place *p, uint32_t *name, uint32_t *last_name) {
    if (p->is_mixed)
        *name = ++*last_name;
    p->is_mixed = false;
    p->passed_on = p->is_host ? ++*last_name : *name;
}

static bool is_apart(const weir__map *apart, const weir__item *item) {
    return item->is_enabled && weir__map_get(apart, item->node) != WEIR__NO_INDEX;
}

static void name_places(const weir__plan *plan, const weir__map *apart, place *places) {
    uint32_t last_name = 0;
    for (uint32_t i = 0; i < plan->num_items; i++) {
        const weir__item *item = weir__plan_item(plan, i);
        place *p = &places[i];
        *p = (place){.item = i,
                     .is_host = item->is_enabled && (weir__is_cut(&item->work->op) ||
                                                     item->work->op.cls->is_order_only),
                     .is_absent = weir__does_nothing(item)};
        /* It needs its segment even if it is empty, for the launches that give it a size. */
        if (is_apart(apart, item))
            *p = (place){.item = i, .is_host = true};
        for (uint32_t j = 0; j < item->num_deps; j++) {
            const place *dep = &places[weir__item_deps(plan, item)[j]];
            offer_name(&p->before, &p->is_mixed, dep->passed_on);
            p->is_absent &= dep->is_absent;
        }
        settle_name(p, &p->before, &last_name);
    }
    for (uint32_t i = plan->num_items; i-- > 0;) {
        const weir__item *item = weir__plan_item(plan, i);
        settle_name(&places[i], &places[i].after, &last_name);
        for (uint32_t j = 0; j < item->num_deps; j++) {
            place *dep = &places[weir__item_deps(plan, item)[j]];
            offer_name(&dep->after, &dep->is_mixed, places[i].passed_on);
        }
    }
}

static int compare_numbers(uint32_t a, uint32_t b) {
    return (a > b) - (a < b);
}

static int compare_places(const void *left, const void *right) {
    const place *a = left;
    const place *b = right;
    return a->before != b->before     ? compare_numbers(a->before, b->before)
           : a->after != b->after     ? compare_numbers(b->after, a->after)
           : a->is_host != b->is_host ? compare_numbers(a->is_host, b->is_host)
                                      : compare_numbers(a->item, b->item);
}

/* A copy may run kernels, on the stream of its queue. So may a host copy, once it is bound. */
static struct weir__green *green_for(const weir__plan *plan, const weir__item *item,
                                     struct weir__green *otherwise) {
    struct weir__green *green = weir__item_green(plan, item);
    return !item->work->op.cls->has_ends ? NULL : green ? green : otherwise;
}

static void group(const weir__plan *plan, struct weir__green *green, place *places,
                  weir__cut *cut) {
    qsort(places, plan->num_items, sizeof *places, compare_places);
    const place *last = NULL;
    uint32_t count = 0;
    for (const place *p = places; p < places + plan->num_items; p++) {
        cut->segment_of[p->item] = WEIR__NO_SEGMENT;
        if (p->is_absent)
            continue;
        const weir__item *item = weir__plan_item(plan, p->item);
        if (!last || p->is_host || last->is_host || p->before != last->before ||
            p->after != last->after)
            cut->segments[cut->num_segments++] =
                (weir__segment){count, .is_host = p->is_host,
                                .is_order_only = p->is_host && item->work->op.cls->is_order_only,
                                .green = p->is_host ? green_for(plan, item, green) : NULL};
        cut->segments[cut->num_segments - 1].num_items++;
        cut->segment_of[p->item] = cut->num_segments - 1;
        cut->items[count++] = p->item;
        last = p;
    }
}

/* Lists the segments that segment `index` directly follows, at the end of `waits`. */
static void list_dependencies(const weir__plan *plan, weir__cut *cut, uint32_t index,
                              uint32_t *listed_by) {
    weir__segment *segment = &cut->segments[index];
    for (uint32_t i = 0; i < segment->num_items; i++) {
        const weir__item *item = weir__plan_item(plan, cut->items[segment->first_item + i]);
        for (uint32_t j = 0; j < item->num_deps; j++) {
            const uint32_t dep = cut->segment_of[weir__item_deps(plan, item)[j]];
            if (dep == WEIR__NO_SEGMENT || dep == index || listed_by[dep] == index + 1)
                continue;
            listed_by[dep] = index + 1;
            cut->waits[segment->first_wait + segment->num_waits++] = dep;
        }
    }
    segment->is_root = segment->num_waits == 0;
}

/*
 * A failure skips the rest of its queue. So a segment goes on a branch only behind one that it
 * really depends on.
 */
static void choose_branch(weir__cut *cut, uint32_t index, uint32_t *tails) {
    weir__segment *segment = &cut->segments[index];
    uint32_t *waits = cut->waits + segment->first_wait;
    segment->branch = cut->num_branches;
    if (segment->is_root && !segment->green && tails[0] == WEIR__NO_SEGMENT)
        segment->branch = 0;
    for (uint32_t i = 0; i < segment->num_waits; i++) {
        const weir__segment *dep = &cut->segments[waits[i]];
        if (tails[dep->branch] == waits[i] && dep->green == segment->green &&
            !segment->is_order_only)
            segment->branch = WEIR__MIN(segment->branch, dep->branch);
    }
    cut->num_branches += segment->branch == cut->num_branches;
    tails[segment->branch] = index;

    uint32_t count = 0;
    for (uint32_t i = 0; i < segment->num_waits; i++) {
        weir__segment *dep = &cut->segments[waits[i]];
        dep->is_awaited |= dep->branch != segment->branch;
        if (dep->branch != segment->branch)
            waits[count++] = waits[i];
    }
    segment->num_waits = count;
}

static weir_status link_segments(const weir__plan *plan, weir__cut *cut) {
    uint32_t *listed_by = weir__alloc_array(2 * (size_t)cut->num_segments + 1, sizeof *listed_by);
    if (!listed_by)
        return WEIR_ERR_OUT_OF_MEMORY;
    uint32_t *tails = listed_by + cut->num_segments;
    uint32_t num_waits = 0;
    tails[0] = WEIR__NO_SEGMENT;
    for (uint32_t i = 0; i < cut->num_segments; i++) {
        cut->segments[i].first_wait = num_waits;
        list_dependencies(plan, cut, i, listed_by);
        choose_branch(cut, i, tails);
        num_waits += cut->segments[i].num_waits;
    }
    weir__free(listed_by);
    return WEIR_OK;
}

static weir_status cut_plan(const weir__plan *plan, struct weir__green *green,
                            const weir__map *apart, weir__ref_set *refs, weir__cut *out) {
    const size_t count = plan->num_items;
    bool is_cut = plan->totals.num_cuts > 0;
    for (uint32_t i = 0; apart->count && i < count && !is_cut; i++)
        is_cut = is_apart(apart, weir__plan_item(plan, i));
    const size_t most_segments = is_cut ? count : 1;
    const size_t num_numbers = 2 * count + (is_cut ? plan->num_deps : 0);
    weir__segment *segments =
        weir__ref_set_alloc(refs, plan->handle.context,
                            most_segments * sizeof *segments + num_numbers * sizeof(uint32_t));
    if (!segments)
        return WEIR_ERR_OUT_OF_MEMORY;
    uint32_t *numbers = (uint32_t *)(void *)(segments + most_segments);
    *out = (weir__cut){segments,          numbers,         numbers + count, numbers + 2 * count,
                       .num_branches = 1, .is_cut = is_cut};
    if (!is_cut) {
        segments[out->num_segments++] = (weir__segment){0, plan->num_items, .is_root = true};
        for (uint32_t i = 0; i < count; i++)
            out->items[i] = i;
        return WEIR_OK;
    }
    place *places = weir__alloc_array(count, sizeof *places);
    if (!places)
        return WEIR_ERR_OUT_OF_MEMORY;
    name_places(plan, apart, places);
    group(plan, green, places, out);
    weir__free(places);
    return link_segments(plan, out);
}

weir_status weir__cut_plan(const weir__plan *plan, struct weir__green *green,
                           const weir__ref_set *apart, weir__ref_set *refs, weir__cut *out) {
    weir__map handles = {0};
    weir_status status = WEIR_OK;
    for (size_t i = 0; apart && i < apart->count && status == WEIR_OK; i++)
        status = weir__map_set(&handles, apart->handles[i], 0);
    if (status == WEIR_OK)
        status = cut_plan(plan, green, &handles, refs, out);
    weir__map_clear(&handles);
    return status;
}
