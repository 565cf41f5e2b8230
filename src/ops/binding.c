#include "ops/binding.h"

static const char *const maker_names[] = {
    [WEIR__BIND_SRC] = "weir_bind_src",
    [WEIR__BIND_DST] = "weir_bind_dst",
    [WEIR__BIND_ARG] = "weir_bind_arg",
    [WEIR__BIND_DATA] = "weir_bind_data",
    [WEIR__BIND_EXTENT] = "weir_bind_extent",
    [WEIR__BIND_REGION] = "weir_bind_region",
    [WEIR__BIND_SRC_ARRAY] = "weir_bind_src_array",
    [WEIR__BIND_DST_ARRAY] = "weir_bind_dst_array",
    [WEIR__BIND_BLIT_SRC] = "weir_bind_blit_src",
    [WEIR__BIND_BLIT_DST] = "weir_bind_blit_dst",
};

weir_binding weir_bind_src(weir_node *node, weir_span span) {
    return (weir_binding){node, WEIR__BIND_SRC, .span = span};
}

weir_binding weir_bind_dst(weir_node *node, weir_span span) {
    return (weir_binding){node, WEIR__BIND_DST, .span = span};
}

weir_binding weir_bind_extent(weir_node *node, weir_extent extent) {
    return (weir_binding){node, WEIR__BIND_EXTENT,
                          .span = {.size = extent.row_bytes,
                                   .pitch_bytes = extent.num_rows,
                                   .slice_pitch_bytes = extent.num_slices}};
}

weir_extent weir__bound_extent(const weir_binding *binding) {
    const weir_span *span = &binding->span;
    return (weir_extent){span->size, span->pitch_bytes, span->slice_pitch_bytes};
}

/* Each axis takes one number: its size in the upper half, and its start in the lower. */
static weir_binding bind_region(weir_node *node, uint32_t kind, weir_array *array,
                                const weir_region *given) {
    const weir_region region = given ? *given : (weir_region){0};
    return (weir_binding){node, kind,
                          .span = {.size = (uint64_t)region.width << 32 | region.x,
                                   .pitch_bytes = (uint64_t)region.height << 32 | region.y,
                                   .slice_pitch_bytes = (uint64_t)region.depth << 32 | region.z},
                          .arg.pointer = array};
}

weir_region weir__bound_region(const weir_binding *binding) {
    const weir_span *span = &binding->span;
    return (weir_region){.x = (uint32_t)span->size,
                         .y = (uint32_t)span->pitch_bytes,
                         .z = (uint32_t)span->slice_pitch_bytes,
                         .width = (uint32_t)(span->size >> 32),
                         .height = (uint32_t)(span->pitch_bytes >> 32),
                         .depth = (uint32_t)(span->slice_pitch_bytes >> 32)};
}

weir_binding weir_bind_region(weir_node *node, const weir_region *region) {
    return bind_region(node, WEIR__BIND_REGION, NULL, region);
}

weir_binding weir_bind_src_array(weir_node *node, weir_array *array, const weir_region *region) {
    return bind_region(node, WEIR__BIND_SRC_ARRAY, array, region);
}

weir_binding weir_bind_dst_array(weir_node *node, weir_array *array, const weir_region *region) {
    return bind_region(node, WEIR__BIND_DST_ARRAY, array, region);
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
