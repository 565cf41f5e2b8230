#include "ops/copy_op.h"

#include <string.h>

void weir__take_ends(weir__copy_op *copy) {
    const weir__copy_ends *ends = &copy->params.ends;
    copy->uses[0] = weir__handle_of_end(&ends->dst);
    copy->uses[1] = ends->dst.span.owner;
    copy->uses[2] = weir__handle_of_end(&ends->src);
    copy->uses[3] = ends->src.span.owner;
    copy->op.uses = copy->uses;
    copy->op.num_uses = WEIR__COUNT(copy->uses);
    copy->op.params = &copy->params;
    /* A copy of no bytes needs no memory. */
    copy->op.is_unbound =
        ends->extent.row_bytes && (ends->dst.span.is_unbound || ends->src.span.is_unbound);
}

void weir__make_copy_op(weir__copy_op *copy, const weir__op_class *cls, const char *label,
                        const void *method, size_t method_size) {
    if (method)
        memcpy(copy->params.method, method, method_size);
    copy->op =
        (weir__op){cls, label, .params_size = offsetof(weir__planned_copy, method) + method_size};
    weir__take_ends(copy);
}

void weir__plan_empty_copy(weir__copy_op *copy) {
    static const weir__op_class on_device = {WEIR_NODE_COPY, weir__emit_nothing, .has_ends = true};
    static const weir__op_class on_host = {WEIR_NODE_HOST_COPY, weir__emit_nothing,
                                           .has_ends = true};
    const weir__copy_ends *ends = &copy->params.ends;
    const bool is_on_device =
        ends->dst.span.memory == WEIR__DEVICE || ends->src.span.memory == WEIR__DEVICE;
    weir__make_copy_op(copy, is_on_device ? &on_device : &on_host, NULL, NULL, 0);
}

weir_status weir__copy_spans(weir_stream *stream, weir_span dst, weir_span src, weir_extent extent,
                             weir_status (*plan)(weir__copy_op *)) {
    weir__copy_op copy;
    weir__copy_ends *ends = &copy.params.ends;
    *ends = (weir__copy_ends){{.given = dst}, {.given = src}, extent};
    weir_status status = weir__check_spans(weir__context_of(stream), dst, src, &ends->extent,
                                           &ends->dst.span, &ends->src.span);
    if (status == WEIR_OK && extent.row_bytes)
        status = plan(&copy);
    else if (status == WEIR_OK)
        weir__plan_empty_copy(&copy);
    if (status == WEIR_OK)
        status = weir__enqueue(stream, &copy.op);
    weir__user_data_finish(ends->src.span.owner, status);
    return weir__user_data_finish(ends->dst.span.owner, status);
}
