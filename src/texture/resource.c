/* Checks the memory that a texture reads, and fills in its CUDA_RESOURCE_DESC. */
#include "texture/resource.h"

#include <inttypes.h>

#include "memory/buffer.h"
#include "texture/array.h"

/* Refuses a field that is set where it would have no effect. */
static weir_status check_unset(const char *field, uint64_t value, const char *reason) {
    return value ? weir__invalid("%s is %" PRIu64 ", but %s", field, value, reason) : WEIR_OK;
}
#define CHECK_UNSET(options, field, reason) WEIR__TRY(check_unset(#field, (options)->field, reason))

static weir_status check_no_buffer_fields(const weir_texture_options *options) {
    const char *reason = "it applies only to a texture over a buffer";
    CHECK_UNSET(options, offset_bytes, reason);
    CHECK_UNSET(options, size, reason);
    CHECK_UNSET(options, pitch_bytes, reason);
    CHECK_UNSET(options, width, reason);
    CHECK_UNSET(options, height, reason);
    return WEIR_OK;
}

/* The driver accepts a texture over an OpenGL cube map, but every fetch from it gives zero. */
static weir_status check_not_in_faces(const weir__storage *storage) {
    if (!storage->levels[0].faces)
        return WEIR_OK;
    return weir__fail(
        WEIR_ERR_UNSUPPORTED,
        "kernels cannot sample an OpenGL cube map (copy it to an array with is_cubemap)");
}

static weir_status read_array(weir_context *context, const weir_texture_options *options,
                              weir__resource *resource) {
    weir_array *array = options->array;
    WEIR__TRY(weir__check_handle(context, array, WEIR__ARRAY, "array"));
    WEIR__TRY(check_not_in_faces(array->storage));
    weir__layout level = array->storage->layout;
    /* The driver accepts this, and then steps from layer to layer as if no levels lay between. */
    if (level.num_layers > 1 && level.num_levels > 1)
        return weir__invalid(
            "array is a level of a mipmap with layers or faces, which the driver would read at the "
            "wrong places (try mipmap, with first_level %u and num_levels 1)",
            array->level);
    level.num_levels = 1;
    for (int axis = 0; axis < 3; axis++)
        if (level.extent[axis])
            level.extent[axis] = weir__level_extent(&level, array->level, axis);
    WEIR__TRY(weir__read_view(options, &level, resource));
    resource->info.mipmap = array->mipmap;
    resource->info.first_level = array->level;
    resource->source = array;
    resource->native.resType = CU_RESOURCE_TYPE_ARRAY;
    resource->native.res.array.hArray = weir__array_native(array);
    return WEIR_OK;
}

static weir_status read_mipmap(weir_context *context, const weir_texture_options *options,
                               weir__resource *resource) {
    weir_mipmap *mipmap = options->mipmap;
    WEIR__TRY(weir__check_handle(context, mipmap, WEIR__MIPMAP, "mipmap"));
    WEIR__TRY(check_not_in_faces(mipmap->storage));
    WEIR__TRY(weir__read_view(options, &mipmap->storage->layout, resource));
    resource->info.mipmap = mipmap;
    resource->source = mipmap;
    resource->native.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    resource->native.res.mipmap.hMipmappedArray = mipmap->storage->mipmap;
    return WEIR_OK;
}

static void describe_buffer(uint64_t width, uint32_t height, weir__resource *resource) {
    const weir__layout layout = {.element = resource->element, .extent = {(uint32_t)width, height}};
    resource->info = weir__layout_info(&layout, 0, 1);
}

/* The part of a buffer from `offset_bytes` on. */
typedef struct range {
    CUdeviceptr address;
    uint64_t size;
} range;

static weir_status read_range(weir_context *context, const weir_texture_options *options,
                              range *rest) {
    const uint64_t size = weir_buffer_get_size(options->buffer), offset = options->offset_bytes;
    if (offset >= size)
        return weir__invalid("offset_bytes is %" PRIu64 ", but the buffer has %" PRIu64 " bytes",
                             offset, size);
    if (!weir__is_direct(options->buffer, offset, size - offset))
        return weir__refuse_staged(options->buffer, "the source");
    *rest = (range){weir_buffer_get_address(options->buffer) + offset, size - offset};

    /* It is the address that counts, since a slice can start anywhere. */
    const uint32_t alignment = context->info.texture_alignment_bytes;
    const uint64_t past = rest->address % alignment;
    if (past)
        return weir__invalid("offset_bytes is %" PRIu64 ", but this device needs texels to start "
                             "at an address that is a multiple of %u (try %" PRIu64 ")",
                             offset, alignment, offset + alignment - past);
    return WEIR_OK;
}

static weir_status read_linear(const weir_texture_options *options, range rest,
                               weir__resource *resource) {
    CHECK_UNSET(options, pitch_bytes, "a texture without width and height has no rows");
    const weir__element *element = &resource->element;
    const uint64_t size = options->size ? options->size : rest.size;
    if (size > rest.size)
        return weir__invalid("size is %" PRIu64 ", but the buffer has %" PRIu64
                             " bytes from offset_bytes on",
                             size, rest.size);
    if (size % element->bytes)
        return weir__invalid("size is %" PRIu64 ", but must be a multiple of the texel's %u bytes "
                             "(try %" PRIu64 ")",
                             size, element->bytes,
                             WEIR__MAX(size - size % element->bytes, element->bytes));
    describe_buffer(size / element->bytes, 0, resource);
    resource->native.resType = CU_RESOURCE_TYPE_LINEAR;
    resource->native.res.linear.devPtr = rest.address;
    resource->native.res.linear.format = element->native;
    resource->native.res.linear.numChannels = element->num_channels;
    resource->native.res.linear.sizeInBytes = size;
    return WEIR_OK;
}

static weir_status check_pitched_limit(weir_context *context, const char *field, uint64_t value,
                                       CUdevice_attribute attribute) {
    const uint32_t most = weir__attribute(context, attribute);
    if (value && value <= most)
        return WEIR_OK;
    return weir__invalid("%s is %" PRIu64 ", but a pitched texture needs 1 to %u on this device",
                         field, value, most);
}

static weir_status check_pitch(weir_context *context, uint64_t pitch, uint64_t row_bytes) {
    const uint32_t alignment = context->info.pitch_alignment_bytes;
    if (pitch > INT64_MAX)
        return weir__invalid("pitch_bytes is %" PRId64 ", which is negative, but a texture's rows "
                             "cannot be flipped",
                             (int64_t)pitch);
    WEIR__TRY(check_pitched_limit(context, "pitch_bytes", pitch,
                                  CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH));
    if (pitch < row_bytes)
        return weir__invalid("pitch_bytes is %" PRIu64 ", but a row takes %" PRIu64
                             " bytes (try %" PRIu64 ")",
                             pitch, row_bytes, weir__round_up(row_bytes, alignment));
    if (pitch % alignment)
        return weir__invalid("pitch_bytes is %" PRIu64 ", but this device needs a multiple of %u "
                             "(try %" PRIu64 ")",
                             pitch, alignment, weir__round_up(pitch, alignment));
    return WEIR_OK;
}

static weir_status read_pitched(weir_context *context, const weir_texture_options *options,
                                range rest, weir__resource *resource) {
    CHECK_UNSET(options, size, "width and height give the size of a pitched texture");
    WEIR__TRY(check_pitched_limit(context, "width", options->width,
                                  CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH));
    WEIR__TRY(check_pitched_limit(context, "height", options->height,
                                  CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT));
    const weir__element *element = &resource->element;
    const uint64_t row_bytes = (uint64_t)options->width * element->bytes;
    const uint64_t pitch = options->pitch_bytes ? options->pitch_bytes : row_bytes;
    WEIR__TRY(check_pitch(context, pitch, row_bytes));

    const uint64_t needed = pitch * (options->height - 1) + row_bytes;
    if (needed > rest.size)
        return weir__invalid("height is %u, which takes %" PRIu64 " bytes at this pitch, but the "
                             "buffer has %" PRIu64 " from offset_bytes on",
                             options->height, needed, rest.size);
    describe_buffer(options->width, options->height, resource);
    resource->num_axes = 2;
    resource->native.resType = CU_RESOURCE_TYPE_PITCH2D;
    resource->native.res.pitch2D.devPtr = rest.address;
    resource->native.res.pitch2D.format = element->native;
    resource->native.res.pitch2D.numChannels = element->num_channels;
    resource->native.res.pitch2D.width = options->width;
    resource->native.res.pitch2D.height = options->height;
    resource->native.res.pitch2D.pitchInBytes = pitch;
    return WEIR_OK;
}

static weir_status read_buffer(weir_context *context, const weir_texture_options *options,
                               weir__resource *resource) {
    WEIR__TRY(weir__check_handle(context, options->buffer, WEIR__BUFFER, "buffer"));
    if (weir__is_symbolic(options->buffer))
        return weir__invalid("buffer \"%s\" belongs to a graph, and so has no address to sample",
                             weir_get_label(options->buffer));
    WEIR__TRY(weir__read_element(options->format, options->num_channels, &resource->element));
    if (!(resource->element.format->usage & WEIR_USAGE_BUFFER))
        return weir__invalid("format is %s, which only an array can hold%s",
                             resource->element.format->name,
                             resource->element.format->channel_bytes
                                 ? " (try its integer format, with read_mode normalized)"
                                 : "");
    const char *reason = "a buffer has no levels or layers";
    CHECK_UNSET(options, first_level, reason);
    CHECK_UNSET(options, num_levels, reason);
    CHECK_UNSET(options, first_layer, reason);
    CHECK_UNSET(options, num_layers, reason);
    range rest = {0};
    WEIR__TRY(read_range(context, options, &rest));
    resource->source = options->buffer;
    return options->width || options->height ? read_pitched(context, options, rest, resource)
                                             : read_linear(options, rest, resource);
}

weir_status weir__read_resource(weir_context *context, const weir_texture_options *options,
                                weir__resource *resource) {
    const int num_set = !!options->array + !!options->mipmap + !!options->buffer;
    if (num_set != 1)
        return weir__invalid("exactly one of array, mipmap and buffer must be set, but %d are",
                             num_set);
    memset(resource, 0, sizeof *resource);
    if (options->buffer)
        return read_buffer(context, options, resource);
    WEIR__TRY(check_no_buffer_fields(options));
    return options->array ? read_array(context, options, resource)
                          : read_mipmap(context, options, resource);
}

weir_status weir__check_resource_length(weir_context *context, const weir__resource *resource) {
    if (resource->native.resType != CU_RESOURCE_TYPE_LINEAR)
        return WEIR_OK;
    const weir__element *element = &resource->element;
    const size_t size = resource->native.res.linear.sizeInBytes;
    size_t most = 0;
    WEIR__TRY(WEIR__CU(context, DeviceGetTexture1DLinearMaxWidth, &most, element->native,
                       element->num_channels, context->device));
    if (size / element->bytes > most)
        return weir__invalid("size is %zu, but this device allows at most %zu texels in a linear "
                             "texture (try %zu)",
                             size, most, most * element->bytes);
    return WEIR_OK;
}
