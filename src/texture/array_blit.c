/* Work on arrays that needs no span: copies from one to another, and clears. */
#include "texture/array_copy.h"

typedef struct blit {
    weir__box dst, src;  /* A clear has no source. */
    uint32_t unit_bytes; /* Zero leaves a copy to the driver. */
    uint8_t value[WEIR__COPY_WIDE];
} blit;
_Static_assert(sizeof(blit) <= WEIR__COPY_METHOD_BYTES, "a copy must have room for it");

static weir_status emit_copy(const weir__op *op, weir__emit_target *target) {
    const blit *work = weir__method_of(op);
    if (!work->unit_bytes) {
        const weir__box_side dst = {weir__box_location(&work->dst), &work->dst};
        const weir__box_side src = {weir__box_location(&work->src), &work->src};
        return weir__box_copy(target, dst, src, weir__box_extent(&work->src));
    }
    weir__copy_params params = {
        .dst = weir__box_corner(&work->dst, work->unit_bytes),
        .src = weir__box_corner(&work->src, work->unit_bytes),
        .unit_bytes = work->unit_bytes,
    };
    return weir__box_launch(target, "array_to_array", &work->dst, &params);
}

static weir_status emit_clear(const weir__op *op, weir__emit_target *target) {
    const blit *work = op->params;
    weir__copy_params params = {.dst = weir__box_corner(&work->dst, work->unit_bytes),
                                .unit_bytes = work->unit_bytes};
    memcpy(params.value, work->value, sizeof params.value);
    return weir__box_launch(target, "array_clear", &work->dst, &params);
}

static const weir__op_class copy_class = {
    .kind = WEIR_NODE_COPY, .emit = emit_copy, .has_ends = true};
static const weir__op_class clear_class = {.kind = WEIR_NODE_FILL, .emit = emit_clear};

/* The texels that `count` elements cover from `first` on. The last block may hang over the edge. */
static uint32_t cover(const weir_array *array, int axis, uint32_t first, uint32_t count) {
    const weir__layout *layout = &array->storage->layout;
    const uint32_t side = axis < 2 ? layout->element.side : 1;
    const uint32_t extent = weir__level_extent(layout, array->level, axis);
    return first < extent && weir__div_up(extent - first, side) == count ? extent - first
                                                                         : count * side;
}

static weir_status read_destination(const weir_array *dst, weir_region given, blit *work) {
    const uint32_t *size = work->src.size;
    given.width = given.width ? given.width : cover(dst, 0, given.x, size[0]);
    given.height = given.height ? given.height : cover(dst, 1, given.y, size[1]);
    given.depth = given.depth ? given.depth : size[2];
    WEIR__TRY(weir__read_box(dst, &given, "dst_region", &work->dst));
    for (int axis = 0; axis < 3; axis++)
        if (work->dst.size[axis] != size[axis])
            return weir__invalid(
                "dst_region.%s covers %u elements, but the source's covers %u (try 0)",
                weir__extent_names[axis], work->dst.size[axis], size[axis]);
    return WEIR_OK;
}

static bool overlap(const weir__box *a, const weir__box *b) {
    for (int axis = 0; axis < 3; axis++)
        if (a->first[axis] >= b->first[axis] + b->size[axis] ||
            b->first[axis] >= a->first[axis] + a->size[axis])
            return false;
    /* Two handles may name one level. */
    return a->array->storage == b->array->storage && a->array->level == b->array->level;
}

static weir_status plan_kernel(blit *work) {
    const uint32_t unit_bytes = weir__box_unit(&work->dst, weir__box_location(&work->src).x_bytes);
    if (!weir__box_suits_kernel(&work->dst, unit_bytes) ||
        !weir__box_suits_kernel(&work->src, unit_bytes))
        return WEIR_OK;
    work->unit_bytes = unit_bytes;
    WEIR__TRY(weir__box_make_surface(&work->src, "the copy"));
    return weir__box_make_surface(&work->dst, "the copy");
}

weir_status weir__plan_array_to_array(weir__copy_op *copy) {
    weir__copy_ends *ends = &copy->params.ends;
    const weir_array *dst = ends->dst.array, *src = ends->src.array;
    const uint32_t dst_bytes = dst->storage->layout.element.bytes,
                   src_bytes = src->storage->layout.element.bytes;
    if (dst_bytes != src_bytes)
        return weir__invalid("dst has elements of %u bytes, but src has elements of %u", dst_bytes,
                             src_bytes);
    blit work = {0};
    WEIR__TRY(weir__read_box(src, &ends->src.region, "src_region", &work.src));
    WEIR__TRY(read_destination(dst, ends->dst.region, &work));
    if (overlap(&work.dst, &work.src))
        return weir__invalid("dst_region and src_region overlap");
    WEIR__TRY(plan_kernel(&work));
    ends->extent = weir__box_extent(&work.src);
    weir__make_copy_op(copy, &copy_class, weir_get_label(dst), &work, sizeof work);
    return WEIR_OK;
}

weir_status weir_array_copy(weir_stream *stream, weir_array *dst, const weir_region *dst_region,
                            weir_array *src, const weir_region *src_region) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    WEIR__TRY(weir__check_array(stream, src, "src"));
    WEIR__TRY(weir__check_array(stream, dst, "dst"));
    weir__copy_op copy;
    copy.params.ends = (weir__copy_ends){{dst, dst_region ? *dst_region : (weir_region){0}},
                                         {src, src_region ? *src_region : (weir_region){0}}};
    WEIR__TRY(weir__plan_array_to_array(&copy));
    return weir__enqueue(stream, &copy.op);
}

weir_status weir_array_clear(weir_stream *stream, weir_array *array, const void *texel,
                             size_t texel_bytes, const weir_region *region) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    WEIR__TRY(weir__check_array(stream, array, "array"));
    const uint32_t element_bytes = array->storage->layout.element.bytes;
    if (!texel && texel_bytes)
        return weir__invalid("texel is NULL, with texel_bytes of %zu", texel_bytes);
    if (texel && texel_bytes != element_bytes)
        return weir__invalid("texel_bytes is %zu, but the array's texels have %u", texel_bytes,
                             element_bytes);
    blit work = {0};
    WEIR__TRY(weir__read_box(array, region, "region", &work.dst));
    WEIR__TRY(weir__box_make_surface(&work.dst, "a clear"));
    work.unit_bytes = weir__box_unit(&work.dst, 0);
    for (size_t at = 0; texel && at < sizeof work.value; at += texel_bytes)
        memcpy(work.value + at, texel, texel_bytes);
    void *uses[] = {array};
    return weir__enqueue(stream, &(weir__op){&clear_class, weir_get_label(array), uses,
                                             WEIR__COUNT(uses), &work, sizeof work});
}
