#include "blit/image.h"

#include <inttypes.h>
#include <stdio.h>

#include "texture/box.h"

/* Each plane's samples for every two pixels of a row. */
static const struct format {
    const char *name;
    uint8_t samples[3];
    bool is_only_source;
} formats[] = {
    [WEIR_IMAGE_RGB] = {"RGB", {6}},
    [WEIR_IMAGE_BGR] = {"BGR", {6}},
    [WEIR_IMAGE_RGBA] = {"RGBA", {8}},
    [WEIR_IMAGE_BGRA] = {"BGRA", {8}},
    [WEIR_IMAGE_RGB_PLANAR] = {"planar RGB", {2, 2, 2}},
    [WEIR_IMAGE_BGR_PLANAR] = {"planar BGR", {2, 2, 2}},
    [WEIR_IMAGE_GREY] = {"grey", {2}},
    [WEIR_IMAGE_NV12] = {"NV12", {2, 2}},
    [WEIR_IMAGE_I420] = {"I420", {2, 1, 1}},
    [WEIR_IMAGE_P010] = {"P010", {2, 2}, true},
    [WEIR_IMAGE_YUYV] = {"YUYV", {4}, true},
};

static weir_status check_below(const char *name, const char *field, uint32_t value, size_t count) {
    return value < count ? WEIR_OK
                         : weir__invalid("%s.%s is %d, but must be from 0 to %zu", name, field,
                                         (int)value, count - 1);
}

static weir_status check_side(const char *name, int axis, uint32_t size, uint32_t first,
                              uint32_t count, weir__blit_image *out) {
    const char *side = axis ? "height" : "width";
    if (size == 0 || size > WEIR_MAX_IMAGE_SIDE)
        return weir__invalid("%s.%s is %u, but must be from 1 to %d", name, side, size,
                             WEIR_MAX_IMAGE_SIDE);
    if (first >= size || count > size - first)
        return weir__invalid("%s.region has %s %u and %s %u, but the image's %s is %u", name,
                             axis ? "y" : "x", first, side, count, side, size);
    out->size[axis] = (uint16_t)size;
    out->first[axis] = (uint16_t)first;
    out->count[axis] = (uint16_t)(count ? count : size - first);
    return WEIR_OK;
}

static bool has_memory(const weir_image *given) {
    return given->span.buffer || given->span.host || given->span.flags || given->span.size ||
           given->span.owner;
}

static bool has_arrays(const weir_image *given) {
    return given->arrays[0] || given->arrays[1] || given->arrays[2];
}

static weir_status check_role(const weir_image *given, const char *name, bool is_dst) {
    const struct format *format = &formats[given->format];
    const weir_rect *region = &given->region;
    if (given->type && (!is_dst || weir__blit_is_yuv(given->format)))
        return weir__invalid("%s.type is %d, but %s takes only WEIR_SAMPLE_U8", name, given->type,
                             is_dst ? format->name : "a source");
    if (!is_dst)
        return WEIR_OK;
    if (format->is_only_source)
        return weir__invalid("%s.format is %s, which only a source can be", name, format->name);
    if (region->x || region->y || region->width || region->height)
        return weir__invalid("%s.region is set, but only a source has one; slice the span", name);
    if (given->quarter_turns || given->is_flipped_x || given->is_flipped_y)
        return weir__invalid("%s is turned or flipped, but only a source can be", name);
    return has_arrays(given) ? weir__invalid("%s.arrays is set, but only a source has any", name)
                             : WEIR_OK;
}

/* After a clockwise turn the destination's columns run down the source's rows, from the last. */
static void set_orientation(const weir_image *given, weir__blit_image *out) {
    const uint32_t turns = given->quarter_turns;
    const bool flips[2] = {given->is_flipped_x, given->is_flipped_y};
    out->is_transposed = turns % 2;
    out->is_reversed[0] = (turns >= 2) != flips[turns % 2];
    out->is_reversed[1] = (turns == 1 || turns == 2) != flips[1 - turns % 2];
}

weir_status weir__check_image_shape(const weir_image *given, const char *name, bool is_dst,
                                    weir__blit_image *out) {
    *out = (weir__blit_image){0};
    if (!given)
        return weir__invalid("%s is NULL", name);
    if (given->reserved[0] | given->reserved[1] | given->reserved[2] | given->reserved[3])
        return weir__invalid("%s.reserved is not zero", name);
    WEIR__TRY(check_below(name, "format", given->format, WEIR__COUNT(formats)));
    WEIR__TRY(check_below(name, "type", given->type, WEIR_SAMPLE_F32 + 1));
    WEIR__TRY(check_below(name, "matrix", given->matrix, WEIR_MATRIX_BT2020 + 1));
    WEIR__TRY(check_below(name, "siting", given->siting, WEIR_CHROMA_TOP_LEFT + 1));
    WEIR__TRY(check_below(name, "quarter_turns", given->quarter_turns, 4));
    WEIR__TRY(check_role(given, name, is_dst));
    if (!is_dst && !given->width && !given->height && !has_memory(given) && !has_arrays(given))
        return WEIR_OK;
    WEIR__TRY(check_side(name, 0, given->width, given->region.x, given->region.width, out));
    WEIR__TRY(check_side(name, 1, given->height, given->region.y, given->region.height, out));
    const bool is_large = given->width >= 1280 || given->height > 576;
    out->format = (uint8_t)given->format;
    out->matrix = (uint8_t)(given->matrix ? given->matrix
                            : is_large    ? WEIR_MATRIX_BT709
                                          : WEIR_MATRIX_BT601);
    out->siting = (uint8_t)given->siting;
    out->is_full_range = given->is_full_range;
    set_orientation(given, out);
    return WEIR_OK;
}

static uint32_t unit_of(const weir_image *given) {
    return given->format == WEIR_IMAGE_P010 ? 2 : weir__sample_bytes(given->type);
}

static uint32_t rows_of(const weir_image *given, uint32_t plane) {
    return weir__is_plane_halved(given->format, plane) ? (given->height + 1) / 2 : given->height;
}

static void measure_rows(const weir_image *given, weir__checked_image *out) {
    const uint8_t *samples = formats[given->format].samples;
    for (; out->num_planes < 3 && samples[out->num_planes]; out->num_planes++) {
        const uint32_t plane = out->num_planes;
        const bool has_pairs =
            weir__is_plane_halved(given->format, plane) || given->format == WEIR_IMAGE_YUYV;
        const uint32_t width = given->width + (has_pairs ? given->width % 2 : 0);
        out->row_bytes[plane] = width * samples[plane] / 2 * unit_of(given);
    }
}

static weir_status check_array(weir_context *context, const weir_image *given, const char *name,
                               uint32_t plane, weir__checked_image *out) {
    weir_array *array = given->arrays[plane];
    char field[WEIR__IMAGE_NAME_BYTES + sizeof ".arrays[0]"];
    weir__box box;
    snprintf(field, sizeof field, "%s.arrays[%c]", name, (char)('0' + plane));
    if (plane >= out->num_planes)
        return array ? weir__invalid("%s is set, but %s has no such plane", field,
                                     formats[given->format].name)
                     : WEIR_OK;
    WEIR__TRY(weir__check_handle(context, array, WEIR__ARRAY, field));
    WEIR__TRY(weir__read_box(array, NULL, field, &box));
    const weir_extent extent = weir__box_extent(&box);
    if (weir__box_layout(&box)->shape != WEIR_CPU_2D)
        return weir__invalid("%s is not a 2D array without layers", field);
    if (extent.row_bytes < out->row_bytes[plane] || extent.num_rows < rows_of(given, plane))
        return weir__invalid(
            "%s has %" PRIu64 " rows of %" PRIu64 " bytes, but the plane has %u of %u", field,
            extent.num_rows, extent.row_bytes, rows_of(given, plane), out->row_bytes[plane]);
    WEIR__TRY(weir__box_make_surface(&box, "a blit"));
    out->image.planes[plane] = weir__box_corner(&box, 1).surface;
    out->uses[plane] = array;
    return WEIR_OK;
}

/* An odd width leaves NV12's second plane one sample longer than a packed first. */
static uint64_t default_pitch(const weir_image *given, const weir__checked_image *out,
                              uint32_t plane) {
    const uint64_t first = given->span.pitch_bytes;
    if (plane == 0 || !first)
        return out->row_bytes[plane];
    return WEIR__MAX(given->format == WEIR_IMAGE_I420 ? (first + 1) / 2 : first,
                     out->row_bytes[plane]);
}

static weir_status set_pitch(const weir_image *given, const char *name, uint32_t plane,
                             weir__checked_image *out) {
    static const char *const fields[] = {"span.pitch_bytes", "plane_pitches[0]",
                                         "plane_pitches[1]"};
    const uint64_t asked = plane ? given->plane_pitches[plane - 1] : given->span.pitch_bytes;
    const uint64_t pitch = asked ? asked : default_pitch(given, out, plane);
    if (pitch < out->row_bytes[plane] || pitch > INT32_MAX || pitch % unit_of(given))
        return weir__invalid("%s.%s is %" PRId64 ", but must be a multiple of %u, from a row's %u "
                             "bytes up to 2 GiB",
                             name, fields[plane], (int64_t)pitch, unit_of(given),
                             out->row_bytes[plane]);
    out->image.pitches[plane] = (uint32_t)pitch;
    return WEIR_OK;
}

/* Planes may lie side by side in the same rows, as long as their columns stay apart. */
static bool do_planes_overlap(const weir__checked_image *out, const uint64_t ends[3], uint32_t a,
                              uint32_t b) {
    const uint64_t *starts = out->image.planes;
    const uint32_t pitch = out->image.pitches[a];
    if (starts[b] < starts[a] || starts[b] >= ends[a])
        return false;
    const uint64_t column = (starts[b] - starts[a]) % pitch;
    return pitch != out->image.pitches[b] || column < out->row_bytes[a] ||
           column + out->row_bytes[b] > pitch;
}

/* Leaves the planes' offsets in `image.planes`. `reach` gets one image's bytes. */
static weir_status lay_out(const weir_image *given, const char *name, bool is_dst,
                           weir__checked_image *out, uint64_t *reach) {
    uint64_t ends[3];
    uint64_t next = 0;
    *reach = 0;
    for (uint32_t plane = 0; plane < out->num_planes; plane++) {
        WEIR__TRY(set_pitch(given, name, plane, out));
        const uint64_t asked = plane ? given->plane_offsets[plane - 1] : 0;
        if (asked > given->span.size || asked > WEIR__MOST_BYTES || asked % unit_of(given))
            return weir__invalid("%s.plane_offsets[%u] is %" PRId64
                                 ", but must be a multiple of %u "
                                 "within the span's %" PRIu64 " bytes",
                                 name, plane - 1, (int64_t)asked, unit_of(given), given->span.size);
        const uint64_t start = out->image.planes[plane] = asked ? asked : next;
        next = start + (uint64_t)out->image.pitches[plane] * rows_of(given, plane);
        ends[plane] = next - out->image.pitches[plane] + out->row_bytes[plane];
        out->image_pitch = WEIR__MAX(out->image_pitch, next);
        *reach = WEIR__MAX(*reach, ends[plane]);
    }
    for (uint32_t a = 0; is_dst && a < out->num_planes; a++)
        for (uint32_t b = 0; b < out->num_planes; b++)
            if (a != b && do_planes_overlap(out, ends, a, b))
                return weir__invalid("%s.plane_offsets makes planes %u and %u overlap", name, a, b);
    return WEIR_OK;
}

static weir_status add_batch(const weir_image *given, const char *name, uint64_t num_images,
                             weir__checked_image *out, uint64_t *reach) {
    const uint64_t asked = given->span.slice_pitch_bytes;
    if (asked &&
        (asked < *reach || asked > WEIR__MOST_BYTES / num_images || asked % unit_of(given)))
        return weir__invalid("%s.span.slice_pitch_bytes is %" PRId64
                             ", but must be a multiple of %u "
                             "that holds an image's %" PRIu64 " bytes",
                             name, (int64_t)asked, unit_of(given), *reach);
    out->image_pitch = asked ? asked : out->image_pitch;
    /* One that is larger than any memory only has to stay so. */
    if (out->image_pitch > WEIR__MOST_BYTES / num_images)
        *reach = UINT64_MAX;
    else
        *reach += (num_images - 1) * out->image_pitch;
    return WEIR_OK;
}

static weir_status check_memory(weir_context *context, const weir_image *given, const char *name,
                                uint64_t num_images, weir__checked_image *out) {
    uint64_t reach;
    WEIR__TRY(lay_out(given, name, num_images, out, &reach));
    if (num_images)
        WEIR__TRY(add_batch(given, name, num_images, out, &reach));
    if (reach > given->span.size)
        return weir__invalid(
            "%s.span has %" PRIu64 " bytes, but %" PRIu64 " of %u x %u %s with a pitch "
            "of %u need%s %" PRIu64,
            name, given->span.size, WEIR__MAX(num_images, 1), given->width, given->height,
            formats[given->format].name, out->image.pitches[0], num_images > 1 ? "" : "s", reach);
    const weir_status status = weir__check_span(context, weir_span_pitched(given->span, 0, 0),
                                                (weir_extent){reach, 1, 1}, num_images, &out->span);
    if (status != WEIR_OK)
        return status == WEIR_ERR_INVALID_ARGUMENT
                   ? weir__invalid("%s.span: %s", name, weir__last_reason())
                   : status;
    /* Unlike the driver's copies, a kernel reaches across the edges between a pin's parts. */
    const weir_buffer *buffer = out->span.buffer;
    if (out->span.memory == WEIR__ORDINARY && buffer && !weir__is_staged(buffer)) {
        out->span.memory = WEIR__PINNED;
        out->span.address = buffer->handle.device_id + given->span.offset_bytes;
    }
    const bool is_ordinary = out->span.memory == WEIR__ORDINARY;
    const uint64_t base = is_ordinary ? (uintptr_t)out->span.rows.base : out->span.address;
    if (out->span.is_unbound)
        return weir__invalid("%s.span is unbound; record a source of all zeroes, and bind that",
                             name);
    if (is_ordinary && num_images)
        return weir__invalid("%s.span is ordinary memory; blit into a buffer, and copy that", name);
    if (base % unit_of(given))
        return weir__invalid("%s.span starts at an address that is no multiple of %u", name,
                             unit_of(given));
    for (uint32_t plane = 0; plane < out->num_planes; plane++)
        out->image.planes[plane] += base;
    out->uses[0] = out->span.buffer;
    out->uses[1] = out->span.owner;
    return WEIR_OK;
}

weir_status weir__check_image(weir_context *context, const weir_image *given, const char *name,
                              uint64_t num_images, weir__checked_image *out) {
    *out = (weir__checked_image){.span.memory = WEIR__DEVICE};
    WEIR__TRY(weir__check_image_shape(given, name, num_images, &out->image));
    if (!out->image.size[0])
        return WEIR_OK;
    measure_rows(given, out);
    if (!has_arrays(given))
        return check_memory(context, given, name, num_images, out);
    if (has_memory(given))
        return weir__invalid("%s has both a span and arrays", name);
    out->image.is_array = true;
    for (uint32_t plane = 0; plane < 3; plane++)
        WEIR__TRY(check_array(context, given, name, plane, out));
    return WEIR_OK;
}
