#include "graph/bindings/bindings.h"

#include <stdlib.h>
#include <string.h>

#include "graph/launch.h"
#include "graph/patch.h"
#include "ops/binding.h"

static int compare_bound(const void *left, const void *right) {
    const weir__bound *a = left;
    const weir__bound *b = right;
    return a->item != b->item ? (a->item > b->item) - (a->item < b->item)
                              : (a->binding > b->binding) - (a->binding < b->binding);
}

/*
 * The list is full at each power of two. It grows by steps, so that an absurd count is refused at
 * its first bad binding, and not for lack of memory.
 */
static weir_status make_room(weir__bound_launch *l) {
    if (l->count < WEIR__FEW_BINDINGS || l->count & (l->count - 1))
        return WEIR_OK;
    weir__bound *grown = weir__alloc_array(2 * l->count, sizeof *grown);
    if (!grown)
        return WEIR_ERR_OUT_OF_MEMORY;
    memcpy(grown, l->bound, l->count * sizeof *grown);
    if (l->bound != l->few)
        weir__free(l->bound);
    l->bound = grown;
    return WEIR_OK;
}

/* Here and below, `*culprit` is the binding that a refusal is about. */
static weir_status sort_by_item(weir__bound_launch *l, const weir_binding *bindings,
                                size_t num_bindings, const weir_binding **culprit) {
    bool is_sorted = true;
    for (size_t i = 0; i < num_bindings; i++) {
        uint32_t item;
        *culprit = &bindings[i];
        WEIR__TRY(weir__plan_find(l->plan, bindings[i].node, &item));
        WEIR__TRY(make_room(l));
        is_sorted &= i == 0 || l->bound[i - 1].item <= item;
        l->bound[l->count++] = (weir__bound){&bindings[i], item};
    }
    if (!is_sorted)
        qsort(l->bound, l->count, sizeof *l->bound, compare_bound);
    return WEIR_OK;
}

/* For work whose class takes bindings one by one. */
static weir_status bind_each(const weir__op *recorded, weir__bound *bound, size_t count,
                             const weir_binding **culprit, weir__work **out) {
    *culprit = bound->binding;
    if (!recorded->cls->bind)
        return weir__refuse_binding(recorded, *culprit, "only an editor can change it");
    WEIR__TRY(weir__work_save(weir__context_of(bound->binding->node), recorded, out));
    weir__op *op = &(*out)->op;
    for (size_t i = 0; i < count; i++) {
        *culprit = bound[i].binding;
        WEIR__TRY(op->cls->bind(op, *culprit, &bound[i].owner));
    }
    return op->cls->check_bound ? op->cls->check_bound(op) : WEIR_OK;
}

/* `bound` has all the bindings of one item. */
static weir_status bind_item(weir__plan *plan, weir__bound *bound, size_t count,
                             const weir_binding **culprit) {
    const weir__item *item = weir__plan_item(plan, bound->item);
    const weir__op *recorded = &item->work->op;
    WEIR_AUTO weir__work *work = NULL;
    WEIR__TRY(recorded->cls->has_ends ? weir__bind_copy(recorded, bound, count, culprit, &work)
                                      : bind_each(recorded, bound, count, culprit, &work));
    return weir__plan_set(plan, bound->item, work, item->is_enabled);
}

/* Whether binding `index` is the last of its item. */
static bool is_last(const weir__bound_launch *l, size_t index) {
    return index + 1 == l->count || l->bound[index + 1].item != l->bound[index].item;
}

/* The driver cannot change every copy in an executable, so a bound one runs outside of it. */
static bool must_cut_out(const weir_graph_exec *exec, const weir__item *item, uint32_t index) {
    if (!item->is_enabled || !item->work->op.cls->has_ends)
        return false;
    const weir__cut *cut = &exec->instance->schedule->cut;
    const uint32_t segment = cut->segment_of[index];
    if (segment != WEIR__NO_SEGMENT && cut->segments[segment].is_host)
        return false;
    return !weir__does_nothing(item) || !weir__does_nothing(weir__plan_item(exec->plan, index));
}

/* Refuses work that no instance of the executable could run, and says whether this one can. */
static weir_status check_fit(const weir_graph_exec *exec, const weir__bound_launch *l,
                             const weir_binding **culprit, bool *fits) {
    *fits = true;
    for (size_t i = 0; i < l->count; i++) {
        const uint32_t index = l->bound[i].item;
        const weir__item *item = weir__plan_item(l->plan, index);
        if (!is_last(l, i) || !item->is_enabled)
            continue;
        const weir__fit fit = weir__instance_fit(exec->instance, index, &item->work->op);
        if (fit == WEIR__UNKNOWN_SYMBOL) {
            *culprit = l->bound[i].binding;
            return weir__refuse_binding(&item->work->op, *culprit,
                                        "the executable does not have that condition or buffer");
        }
        *fits &= fit == WEIR__FITS && !must_cut_out(exec, item, index);
    }
    return WEIR_OK;
}

static weir_status list_apart(const weir_graph_exec *exec, const weir__bound_launch *l,
                              weir__ref_set *apart) {
    WEIR__TRY(weir__instance_list_apart(exec->instance, exec->plan, l->plan, apart));
    for (size_t i = 0; i < l->count; i++) {
        const weir__item *item = weir__plan_item(l->plan, l->bound[i].item);
        if (is_last(l, i) && must_cut_out(exec, item, l->bound[i].item))
            WEIR__TRY(weir__ref_set_add(apart, item->node));
    }
    return WEIR_OK;
}

/* Gives the bound copies segments of their own, and the bound buffers memory of their own. */
static weir_status set_apart(weir_graph_exec *exec, weir__bound_launch *l) {
    weir__scope scope;
    weir__ref_set apart = {0};
    WEIR__TRY(weir__enter(exec->handle.context, &scope));
    weir_status status = list_apart(exec, l, &apart);
    if (status == WEIR_OK)
        status = weir__replace_instance(exec, exec->plan, NULL, &apart, &l->replaced);
    weir__leave(&scope);
    weir__ref_set_clear(&apart);
    return status;
}

static weir_status apply(weir_graph_exec *exec, const weir_binding *bindings, size_t num_bindings,
                         weir__bound_launch *l, const weir_binding **culprit) {
    WEIR__TRY(weir__plan_derive(exec->plan, &l->plan));
    WEIR__TRY(sort_by_item(l, bindings, num_bindings, culprit));
    for (size_t first = 0, i = 0; i < l->count; i++) {
        if (!is_last(l, i))
            continue;
        WEIR__TRY(bind_item(l->plan, &l->bound[first], i + 1 - first, culprit));
        first = i + 1;
    }
    for (size_t i = 0; i < l->count; i++)
        l->has_owner |= l->bound[i].owner != NULL;
    *culprit = NULL;
    bool fits;
    WEIR__TRY(check_fit(exec, l, culprit, &fits));
    WEIR__TRY(weir__plan_check_bound(l->plan));
    if (fits)
        return WEIR_OK;
    WEIR__TRY(set_apart(exec, l));
    /* The new instance lacks any symbol that only replaced work used. */
    return check_fit(exec, l, culprit, &fits);
}

weir_status weir__apply_bindings(weir_graph_exec *exec, const weir_binding *bindings,
                                 size_t num_bindings, weir__bound_launch *launch) {
    const weir_binding *culprit = NULL;
    /* Field by field, as zeroing `few` would be a measurable part of a launch. */
    launch->plan = NULL;
    launch->has_owner = false;
    launch->bound = launch->few;
    launch->count = 0;
    launch->replaced = NULL;
    const weir_status status = apply(exec, bindings, num_bindings, launch, &culprit);
    return status == WEIR_ERR_INVALID_ARGUMENT && culprit
               ? weir__invalid("bindings[%td]: %s", culprit - bindings, weir__last_reason())
               : status;
}

weir_status weir__end_bound_launch(weir__bound_launch *launch, weir_status status) {
    for (size_t i = 0; i < launch->count; i++)
        if (launch->bound[i].owner)
            (void)weir__user_data_finish(launch->bound[i].owner, status);
    if (launch->bound != launch->few)
        weir__free(launch->bound);
    weir_release(launch->replaced);
    weir_release(launch->plan);
    return status;
}
