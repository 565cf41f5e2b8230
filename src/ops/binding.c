#include "ops/binding.h"

static const char *const maker_names[] = {
    [WEIR__BIND_SRC] = "weir_bind_src",           [WEIR__BIND_DST] = "weir_bind_dst",
    [WEIR__BIND_ARG] = "weir_bind_arg",           [WEIR__BIND_DATA] = "weir_bind_data",
    [WEIR__BIND_BLIT_SRC] = "weir_bind_blit_src", [WEIR__BIND_BLIT_DST] = "weir_bind_blit_dst",
};

weir_binding weir_bind_src(weir_node *node, weir_span span) {
    return (weir_binding){node, WEIR__BIND_SRC, .span = span};
}

weir_binding weir_bind_dst(weir_node *node, weir_span span) {
    return (weir_binding){node, WEIR__BIND_DST, .span = span};
}

weir_binding weir_bind_arg(weir_node *node, uint32_t index, weir_arg arg) {
    return (weir_binding){node, WEIR__BIND_ARG, index, .arg = arg};
}

weir_binding weir_bind_data(weir_node *node, void *data) {
    return (weir_binding){node, WEIR__BIND_DATA, .arg.pointer = data};
}

void weir__op_replace_use(weir__op *op, size_t index, void *handle) {
    void **use = (void **)&op->uses[index];
    void *old = *use;
    *use = weir__retain_use(handle);
    weir__release_use(old);
}

weir_status weir__refuse_binding(const weir__op *op, const weir_binding *binding,
                                 const char *reason) {
    if (binding->kind == 0 || binding->kind >= WEIR__COUNT(maker_names))
        return weir__invalid("a binding was not made by a weir_bind_ function");
    return weir__invalid("%s does not fit %s node \"%s\": %s", maker_names[binding->kind],
                         weir_node_kind_name(op->cls->kind), weir_get_label(binding->node), reason);
}

weir_status weir__bind_span(weir__op *op, const weir_binding *binding, weir_extent extent,
                            size_t index, weir__checked_span *out) {
    weir_status status = weir__check_bound_span(weir__context_of(binding->node), binding->span,
                                                extent, binding->kind == WEIR__BIND_DST, out);
    if (status == WEIR_ERR_INVALID_ARGUMENT)
        return weir__refuse_binding(op, binding, weir__last_reason());
    WEIR__TRY(status);
    if (out->memory == WEIR__DEVICE || out->is_unbound)
        return weir__user_data_finish(
            out->owner, weir__refuse_binding(op, binding, "the span is not host memory"));
    weir__op_replace_use(op, index, out->buffer);
    weir__op_replace_use(op, index + 1, out->owner);
    return WEIR_OK;
}
