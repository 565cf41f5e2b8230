/* Copies between a region of an array and a span. */
#include "core/transfer.h"
#include "texture/array.h"

/* A checked region, in the driver's units. */
typedef struct box {
    weir__place origin;
    weir_extent extent;
} box;

static weir_status read_region(const weir_array *array, const weir_region *region, box *out) {
    const weir_region given = region ? *region : (weir_region){0};
    const weir__layout *layout = &array->storage->layout;
    const uint32_t first[3] = {given.x, given.y, given.z};
    uint32_t size[3] = {given.width, given.height, given.depth};

    for (int axis = 0; axis < 3; axis++) {
        const char *name = weir__extent_names[axis];
        const uint32_t extent = weir__level_extent(layout, array->level, axis);
        if (first[axis] >= extent)
            return weir__invalid("region.%c is %u, but the array's %s is %u", "xyz"[axis],
                                 first[axis], name, extent);
        const uint32_t room = extent - first[axis];
        if (size[axis] > room)
            return weir__invalid("region.%s is %u, but only %u of the array's %u are left from "
                                 "%c = %u",
                                 name, size[axis], room, extent, "xyz"[axis], first[axis]);
        if (!size[axis])
            size[axis] = room;
    }
    const uint64_t element_bytes = layout->element.bytes;
    *out = (box){
        .origin = {.array = weir__array_native(array),
                   .x_bytes = first[0] * element_bytes,
                   .y = first[1],
                   .z = first[2]},
        .extent = {size[0] * element_bytes, size[1], size[2]},
    };
    return WEIR_OK;
}

static weir_status move(const void *target, const weir__piece *piece, weir__site *site) {
    weir__place texels = *(const weir__place *)target;
    texels.x_bytes += piece->x_bytes;
    texels.y += piece->y;
    texels.z += piece->z;
    return piece->is_upload ? weir__copy_places(site, &texels, &piece->linear, piece->extent)
                            : weir__copy_places(site, &piece->linear, &texels, piece->extent);
}

static weir_status copy(weir_stream *stream, weir_array *array, weir_span span,
                        const weir_region *region, bool is_upload) {
    WEIR__TRY(weir__check_handle(weir__context_of(stream), array, WEIR__ARRAY, "array"));
    if (*array->handle.label)
        weir__name_label(array->handle.label);
    box checked;
    WEIR__TRY(read_region(array, region, &checked));

    _Static_assert(sizeof checked.origin <= WEIR__TARGET_BYTES, "a transfer must hold a place");
    const weir__transfer transfer = {
        .span = span,
        .is_upload = is_upload,
        .extent = checked.extent,
        .handle = array,
        .move = move,
        .target = &checked.origin,
        .target_size = sizeof checked.origin,
    };
    return weir__enqueue_transfer(stream, &transfer);
}

weir_status weir_array_copy_from(weir_stream *stream, weir_array *array, weir_span src,
                                 const weir_region *region) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    return copy(stream, array, src, region, true);
}

weir_status weir_array_copy_to(weir_stream *stream, weir_array *array, weir_span dst,
                               const weir_region *region) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    return copy(stream, array, dst, region, false);
}
