#include "graph/patch.h"

#include "core/green.h"
#include "graph/buffers/layout.h"

static weir__fit fit_one(const weir__schedule *schedule, uint32_t index, const void *handle) {
    if (!weir__is_symbolic(handle))
        return WEIR__FITS;
    const uint32_t segment = schedule->cut.segment_of[index];
    const weir__symbol *symbol = weir__find_symbol(
        segment == WEIR__NO_SEGMENT ? schedule->buffers : &schedule->parts[segment].symbols,
        ((const weir__handle *)handle)->device_id);
    if (!symbol)
        return WEIR__UNKNOWN_SYMBOL;
    const weir__installed *installed = &schedule->installed[index];
    for (uint32_t i = 0; i < installed->num_shared; i++)
        if (schedule->shared_uses[installed->first_shared + i] == symbol->id)
            return WEIR__FITS;
    return symbol->is_shared ? WEIR__MISPLACED_BUFFER : WEIR__FITS;
}

weir__fit weir__instance_fit(const weir__instance *instance, uint32_t index, const weir__op *op) {
    weir__fit worst = WEIR__FITS;
    for (size_t i = 0; i < op->num_uses; i++) {
        const weir__fit fit = fit_one(instance->schedule, index, op->uses[i]);
        worst = WEIR__MAX(worst, fit);
    }
    return worst;
}

static bool uses_buffer(const weir__op *op, const weir_buffer *whole) {
    for (size_t i = 0; i < op->num_uses; i++)
        if (weir__whole_buffer(op->uses[i]) == whole)
            return true;
    return false;
}

static weir_status add_once(weir__ref_set *set, weir__map *seen, void *handle) {
    if (weir__map_get(seen, handle) != WEIR__NO_INDEX)
        return WEIR_OK;
    WEIR__TRY(weir__map_set(seen, handle, 0));
    return weir__ref_set_add(set, handle);
}

/*
 * A buffer that is not misplaced now could be in the next layout, where the others have moved. So
 * all that a change brings to an item are listed.
 */
static weir_status list_brought(const weir__instance *instance, const weir__plan *base,
                                const weir__plan *plan, weir__map *seen, weir__ref_set *out) {
    for (uint32_t i = weir__plan_next_change(plan, 0, base->serial); i < plan->num_items;
         i = weir__plan_next_change(plan, i + 1, base->serial)) {
        const weir__op *op = &weir__plan_item(plan, i)->work->op;
        for (size_t j = 0; j < op->num_uses; j++) {
            weir_buffer *whole = weir__whole_buffer(op->uses[j]);
            if (weir__symbol_of_buffer(instance->schedule->buffers, whole) &&
                !uses_buffer(&weir__plan_item(base, i)->work->op, whole))
                WEIR__TRY(add_once(out, seen, whole));
        }
    }
    return WEIR_OK;
}

weir_status weir__instance_list_apart(const weir__instance *instance, const weir__plan *base,
                                      const weir__plan *plan, weir__ref_set *out) {
    weir__map seen = {0};
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < instance->apart.count && status == WEIR_OK; i++)
        status = add_once(out, &seen, instance->apart.handles[i]);
    if (status == WEIR_OK)
        status = list_brought(instance, base, plan, &seen, out);
    weir__map_clear(&seen);
    return status;
}

/*
 * A disabled node gets its kernel too, as the old one's module may be unloaded. cuda.h does not say
 * that the node stays disabled then.
 */
static weir_status patch_node(weir__part *part, const weir__item *item, weir__installed *installed,
                              weir__emit_target *target, CUgraphNode node) {
    const weir__op *op = &item->work->op;
    const bool has_new_work = op->cls->patch && item->work->serial != installed->serial;
    if (has_new_work) {
        installed->serial = 0;
        WEIR__TRY(op->cls->patch(op, target, part->exec->native, node));
    }
    if (installed->is_disabled == item->is_enabled || (has_new_work && !item->is_enabled)) {
        WEIR__TRY(WEIR__CU(target->context, GraphNodeSetEnabled, part->exec->native, node,
                           item->is_enabled));
        part->num_disabled += (uint32_t)(!item->is_enabled - installed->is_disabled);
        installed->is_disabled = !item->is_enabled;
    }
    installed->serial = item->work->serial;
    return WEIR_OK;
}

static const uint32_t *items_of(const weir__part *part) {
    return part->schedule->cut.items + part->segment->first_item;
}

/* `position` is among the part's items. */
static weir_status patch_item(weir__part *part, const weir__plan *plan, uint32_t position) {
    const weir__item *item = weir__part_item(part, plan, position);
    weir__installed *installed = &part->schedule->installed[items_of(part)[position]];
    const weir__op_class *cls = item->work->op.cls;
    /* A copy differs here only if it is bound and runs nothing, as it is empty or disabled. */
    if (!installed->is_lowered || cls->emit == weir__emit_nothing || cls->has_ends ||
        (item->work->serial == installed->serial && installed->is_disabled != item->is_enabled))
        return WEIR_OK;
    /* The driver takes the node's new context from the thread, and refuses a change. */
    weir__emit_target target = {plan->handle.context, .symbols = &part->symbols,
                                .green = weir__item_green(plan, item)};
    WEIR__TRY(weir__green_enter(target.context, target.green));
    const weir_status status =
        patch_node(part, item, installed, &target, part->exec->nodes[part->first_node + position]);
    weir__green_leave(target.context, target.green);
    return status;
}

/* The first of the part's items that is not before the plan's item `index`. */
static uint32_t position_of(const weir__part *part, uint32_t index) {
    uint32_t low = 0;
    uint32_t high = part->segment->num_items;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (items_of(part)[middle] < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

weir_status weir__part_patch(weir__part *part, const weir__plan *plan) {
    const uint64_t since = part->base_serial;
    /* After a failure, the next patch visits every item. */
    part->plan_serial = part->base_serial = 0;
    while (part->num_strays)
        WEIR__TRY(patch_item(part, plan, part->strays[--part->num_strays]));
    /* Each turn skips the other parts' changes, or this part's unchanged items. */
    for (uint32_t position = 0; position < part->segment->num_items;) {
        const uint32_t index = items_of(part)[position];
        const uint32_t changed = weir__plan_next_change(plan, index, since);
        if (changed != index) {
            position = position_of(part, changed);
            continue;
        }
        WEIR__TRY(patch_item(part, plan, position));
        if (weir__plan_item(plan, index)->serial > plan->base_serial)
            part->strays[part->num_strays++] = position;
        position++;
    }
    part->plan_serial = plan->serial;
    part->base_serial = WEIR__MAX(since, plan->base_serial);
    return WEIR_OK;
}

/* The next part from item `*index` on that has a change and is instantiated, or NULL. */
static weir__part *next_changed_part(const weir__schedule *schedule, const weir__plan *plan,
                                     uint32_t *index) {
    while ((*index = weir__plan_next_change(plan, *index, plan->base_serial)) < plan->num_items) {
        const uint32_t segment = schedule->cut.segment_of[(*index)++];
        weir__part *part = segment == WEIR__NO_SEGMENT ? NULL : &schedule->parts[segment];
        if (part && part->exec && part->exec->native)
            return part;
    }
    return NULL;
}

weir_status weir__instance_patch(weir__instance *instance, const weir__plan *plan) {
    weir__part *part;
    for (uint32_t i = 0; (part = next_changed_part(instance->schedule, plan, &i));)
        if (part->plan_serial != plan->serial)
            WEIR__TRY(weir__part_patch(part, plan));
    for (uint32_t i = 0; (part = next_changed_part(instance->schedule, plan, &i));) {
        part->base_serial = plan->serial;
        part->num_strays = 0;
    }
    return WEIR_OK;
}
