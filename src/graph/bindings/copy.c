#include "graph/bindings/copy.h"

#include <string.h>

#include "ops/binding.h"
#include "queue/peer_check.h"
#include "texture/array_copy.h"

/* A copy that is being bound. Of several bindings for one thing, it has the last. */
typedef struct draft {
    weir_context *context;
    const weir__op *op; /* As it was recorded, with these ends. */
    const weir__copy_ends *recorded;
    weir__copy_op *copy;
    weir__bound *spans[2]; /* By `is_dst`. Until they are checked, which needs the extent. */
    const weir_binding *extent;
    const weir_binding *region;
    const weir_binding *resizer; /* It answers for what does not fit the copy's new size. */
    const weir_binding *culprit;
} draft;

static weir__copy_end *end_of(const draft *d, bool is_dst) {
    return is_dst ? &d->copy->params.ends.dst : &d->copy->params.ends.src;
}

static const char *name_of(bool is_dst) {
    return is_dst ? "dst" : "src";
}

static weir_status check_bound_span(draft *d, bool is_dst, weir_extent extent) {
    weir__copy_end *end = end_of(d, is_dst);
    d->culprit = d->spans[is_dst]->binding;
    WEIR__TRY(weir__check_bound_span(d->context, end->given, extent, is_dst, &end->span));
    d->spans[is_dst]->owner = end->span.owner;
    d->spans[is_dst] = NULL;
    return end->span.is_unbound ? weir__invalid("%s is itself unbound", name_of(is_dst)) : WEIR_OK;
}

/* A span that a later binding replaces was accepted all the same, so its owner must be told. */
static weir_status drop_span(draft *d, bool is_dst) {
    const weir_binding *later = d->culprit;
    if (d->spans[is_dst])
        WEIR__TRY(check_bound_span(d, is_dst, (weir_extent){0, 1, 1}));
    d->culprit = later;
    return WEIR_OK;
}

static weir_status take_span(draft *d, weir__bound *bound, bool is_dst) {
    weir__copy_end *end = end_of(d, is_dst);
    WEIR__TRY(drop_span(d, is_dst));
    d->spans[is_dst] = bound;
    end->array = NULL;
    end->given = bound->binding->span;
    WEIR__TRY(weir__span_take_pixels(&end->given, name_of(is_dst), &end->pixels));
    if (!end->pixels)
        end->pixels = (is_dst ? &d->recorded->dst : &d->recorded->src)->pixels;
    return WEIR_OK;
}

static weir_status take_array(draft *d, const weir_binding *binding, bool is_dst) {
    weir_array *array = (weir_array *)binding->arg.pointer;
    WEIR__TRY(drop_span(d, is_dst));
    WEIR__TRY(weir__check_handle(d->context, array, WEIR__ARRAY, "array"));
    *end_of(d, is_dst) = (weir__copy_end){array, weir__bound_region(binding)};
    d->resizer = binding;
    return WEIR_OK;
}

static weir_status take(draft *d, weir__bound *bound) {
    const weir_binding *binding = d->culprit = bound->binding;
    switch (binding->kind) {
    case WEIR__BIND_SRC:
    case WEIR__BIND_DST: return take_span(d, bound, binding->kind == WEIR__BIND_DST);
    case WEIR__BIND_SRC_ARRAY:
    case WEIR__BIND_DST_ARRAY: return take_array(d, binding, binding->kind == WEIR__BIND_DST_ARRAY);
    case WEIR__BIND_EXTENT: d->resizer = d->extent = binding; return WEIR_OK;
    case WEIR__BIND_REGION: d->resizer = d->region = binding; return WEIR_OK;
    default:
        return weir__invalid("a copy takes weir_bind_src and weir_bind_dst, their forms for "
                             "arrays, weir_bind_extent and weir_bind_region");
    }
}

/* Which of the two fits depends on the ends that the copy has come to have. */
static weir_status take_size(draft *d) {
    weir__copy_ends *ends = &d->copy->params.ends;
    if (d->extent) {
        d->culprit = d->extent;
        if (ends->dst.array || ends->src.array)
            return weir__invalid("a copy with an array has the size of its region");
        ends->extent = weir__bound_extent(d->extent);
        WEIR__TRY(weir__check_extent(&ends->extent));
    }
    if (d->region) {
        d->culprit = d->region;
        if (!ends->dst.array == !ends->src.array)
            return weir__invalid(ends->dst.array ? "the copy has two arrays; use "
                                                   "weir_bind_src_array or weir_bind_dst_array"
                                                 : "the copy has no array; use weir_bind_extent");
        end_of(d, ends->dst.array != NULL)->region = weir__bound_region(d->region);
    }
    return WEIR_OK;
}

/* Checks an end that is a span, bound or recorded, against the copy's extent. */
static weir_status check_span(draft *d, bool is_dst) {
    weir__copy_end *end = end_of(d, is_dst);
    const weir_extent *extent = &d->copy->params.ends.extent;
    const weir_binding *culprit = d->culprit;
    if (d->spans[is_dst])
        WEIR__TRY(check_bound_span(d, is_dst, *extent));
    else if (!end->span.is_unbound && memcmp(extent, &d->recorded->extent, sizeof *extent) != 0)
        WEIR__TRY(weir__resize_span(d->context, end->given, d->recorded->extent, *extent, is_dst,
                                    &end->span));
    d->culprit = culprit;
    return WEIR_OK;
}

static weir_status plan_with_spans(draft *d) {
    const weir__copy_ends *ends = &d->copy->params.ends;
    if (ends->dst.pixels || ends->src.pixels)
        return weir__invalid("%s has packed pixels, which only a copy with an array converts",
                             name_of(ends->dst.pixels));
    WEIR__TRY(check_span(d, false));
    WEIR__TRY(check_span(d, true));
    if (weir__spans_overlap(&ends->dst.span, &ends->src.span, ends->extent))
        return weir__invalid("dst and src overlap");
    if (ends->extent.row_bytes)
        return weir__plan_span_copy(d->copy);
    weir__plan_empty_copy(d->copy);
    return WEIR_OK;
}

static weir_status plan_with_array(draft *d, bool is_span_dst) {
    weir__box box;
    const weir__copy_end *end = end_of(d, is_span_dst);
    WEIR__TRY(weir__measure_array_copy(&d->copy->params.ends, &box));
    WEIR__TRY(check_span(d, is_span_dst));
    if (weir__is_peer(d->context, end->span.buffer))
        return weir__invalid("%s belongs to another context, and only a copy between two spans "
                             "takes weir_span_peer",
                             name_of(is_span_dst));
    return weir__plan_array_copy(d->copy, &box);
}

/*
 * The commonest binding gives a staged copy other ordinary memory and nothing else. That leaves its
 * plan as it is, and planning again would make such a launch some 5% slower.
 */
static weir_status try_recorded_plan(draft *d, bool *is_planned) {
    const bool is_dst = d->spans[true] != NULL;
    const weir__copy_end *was = is_dst ? &d->recorded->dst : &d->recorded->src;
    const weir__copy_end *end = end_of(d, is_dst);
    if (!d->op->staging_bytes || !d->spans[is_dst] || was->array ||
        was->span.memory != WEIR__ORDINARY || was->pixels != end->pixels)
        return WEIR_OK;
    WEIR__TRY(check_bound_span(d, is_dst, d->recorded->extent));
    *is_planned = end->span.memory == WEIR__ORDINARY;
    d->copy->op = *d->op;
    weir__take_ends(d->copy);
    return WEIR_OK;
}

static weir_status plan(draft *d, weir__bound *bound, size_t count) {
    const weir__copy_ends *ends = &d->copy->params.ends;
    for (size_t i = 0; i < count; i++)
        WEIR__TRY(take(d, &bound[i]));
    bool is_planned = false;
    if (count == 1)
        WEIR__TRY(try_recorded_plan(d, &is_planned));
    if (is_planned)
        return WEIR_OK;
    WEIR__TRY(take_size(d));
    if (d->resizer)
        d->culprit = d->resizer;
    if (ends->dst.array && ends->src.array)
        return weir__plan_array_to_array(d->copy);
    return ends->dst.array || ends->src.array ? plan_with_array(d, !ends->dst.array)
                                              : plan_with_spans(d);
}

weir_status weir__bind_copy(const weir__op *recorded, weir__bound *bound, size_t count,
                            const weir_binding **culprit, weir__work **out) {
    weir__copy_op copy;
    draft d = {weir__context_of(bound->binding->node), recorded, weir__ends_of(recorded), &copy};
    memcpy(&copy.params, recorded->params, recorded->params_size);
    const weir_status status = plan(&d, bound, count);
    *culprit = d.culprit;
    if (status == WEIR_ERR_INVALID_ARGUMENT)
        return weir__refuse_binding(recorded, d.culprit, weir__last_reason());
    WEIR__TRY(status);
    copy.op.label = recorded->label;
    copy.op.green = recorded->green;
    return weir__work_save(d.context, &copy.op, out);
}
