/* Copies between a region of an array and a span. */
#include "texture/array_copy.h"

typedef struct device_side {
    weir__box box;
    weir_pixels pixels;
    uint32_t unit_bytes; /* Of a kernel's accesses to the array. */
} device_side;
_Static_assert(sizeof(device_side) <= WEIR__DEVICE_SIDE_BYTES, "a transfer must have room for it");

static weir_status move_by_driver(const void *data, const weir__piece *piece,
                                  weir__emit_target *target) {
    const weir__box *box = &((const device_side *)data)->box;
    weir__box_side texels = {weir__box_location(box), box}, linear = {piece->linear};
    texels.location.x_bytes += piece->x_bytes;
    texels.location.y += piece->y;
    texels.location.z += piece->z;
    return piece->is_upload ? weir__box_copy(target, texels, linear, piece->extent)
                            : weir__box_copy(target, linear, texels, piece->extent);
}

static weir__copy_params params_of(const device_side *texels, const weir__piece *piece) {
    const weir__copy_corner corner = weir__box_corner(&texels->box, texels->unit_bytes);
    return (weir__copy_params){
        .dst = corner,
        .src = corner,
        .address = piece->linear.address,
        .pitch_bytes = piece->linear.pitch_bytes,
        .slice_pitch_bytes = piece->linear.slice_pitch_bytes,
        .unit_bytes = texels->unit_bytes,
    };
}

/* Device memory is never staged, so the piece is the whole box. */
static weir_status move_by_kernel(const void *data, const weir__piece *piece,
                                  weir__emit_target *target) {
    const device_side *texels = data;
    weir__copy_params params = params_of(texels, piece);
    return weir__box_launch(target, piece->is_upload ? "array_from_linear" : "array_to_linear",
                            &texels->box, &params);
}

static weir_status move_pixels(const void *data, const weir__piece *piece,
                               weir__emit_target *target) {
    device_side part = *(const device_side *)data;
    part.box.first[0] += (uint32_t)(piece->x_bytes / WEIR__PIXEL_BYTES);
    part.box.first[1] += (uint32_t)piece->y;
    part.box.first[2] += (uint32_t)piece->z;
    const bool is_signed = weir__box_layout(&part.box)->element.format->number == WEIR__SIGNED;

    weir__copy_params params = params_of(&part, piece);
    params.num_units = (uint32_t)(piece->extent.row_bytes / WEIR__PIXEL_BYTES);
    params.is_bgr = part.pixels == WEIR_PIXELS_BGR8;
    params.value[0] = (uint32_t)(is_signed ? INT8_MAX : UINT8_MAX) << 24;
    const uint64_t num_runs =
        weir__div_up(params.num_units, WEIR__PIXEL_RUN) * piece->extent.num_rows;
    return weir__launch_builtin(
        target, piece->is_upload ? "array_from_pixels" : "array_to_pixels",
        (weir_dim3){(uint32_t)num_runs, 1, (uint32_t)piece->extent.num_slices},
        (weir_dim3){WEIR__COPY_THREADS, 1, 1}, (void *[]){&params});
}

weir_status weir__measure_array_copy(weir__copy_ends *ends, weir__box *box) {
    const bool is_upload = ends->dst.array != NULL;
    const weir__copy_end *texels = is_upload ? &ends->dst : &ends->src;
    WEIR__TRY(weir__read_box(texels->array, &texels->region, "region", box));
    ends->extent = weir__box_extent(box);
    if (!(is_upload ? &ends->src : &ends->dst)->pixels)
        return WEIR_OK;
    const weir__element *element = &weir__box_layout(box)->element;
    if (element->format->channel_bytes != 1 || element->num_channels != 4)
        return weir__invalid(
            "%s has packed pixels, which need 4 channels of 8 bits, but the array has %u of %s",
            is_upload ? "src" : "dst", element->num_channels, element->format->name);
    ends->extent.row_bytes = (uint64_t)box->size[0] * WEIR__PIXEL_BYTES;
    return WEIR_OK;
}

static weir_status plan_pixels(device_side *texels, weir__transfer *transfer) {
    texels->unit_bytes = weir__box_layout(&texels->box)->element.bytes;
    transfer->move = move_pixels;
    transfer->is_kernel = true;
    return weir__box_make_surface(&texels->box, "a copy of packed pixels");
}

/* Host memory stays with the copy engine, which fills the bus and leaves the SMs free. */
static weir_status plan_device(const weir__checked_span *checked, device_side *texels,
                               weir__transfer *transfer) {
    texels->unit_bytes = weir__box_unit(&texels->box, checked->address | checked->rows.pitch_bytes |
                                                          checked->rows.slice_pitch_bytes);
    if (!weir__box_suits_kernel(&texels->box, texels->unit_bytes))
        return WEIR_OK;
    transfer->move = move_by_kernel;
    transfer->is_kernel = true;
    return weir__box_make_surface(&texels->box, "the copy");
}

weir_status weir__plan_array_copy(weir__copy_op *copy, const weir__box *box) {
    const weir__copy_ends *ends = &copy->params.ends;
    const bool is_upload = ends->dst.array != NULL;
    const weir__copy_end *linear = is_upload ? &ends->src : &ends->dst;
    device_side texels = {*box, linear->pixels};
    weir__transfer transfer = {
        .is_upload = is_upload,
        .move = move_by_driver,
        .device_side = &texels,
        .device_side_size = sizeof texels,
    };
    if (texels.pixels)
        WEIR__TRY(plan_pixels(&texels, &transfer));
    else if (linear->span.memory == WEIR__DEVICE)
        WEIR__TRY(plan_device(&linear->span, &texels, &transfer));
    weir__plan_transfer(copy, &transfer);
    return WEIR_OK;
}

static weir_status enqueue(weir_stream *stream, weir_array *array, weir_span span,
                           const weir_region *region, bool is_upload) {
    WEIR__TRY(weir__check_array(stream, array, "array"));
    weir__copy_op copy;
    weir__copy_ends *ends = &copy.params.ends;
    weir__copy_end *texels = is_upload ? &ends->dst : &ends->src;
    weir__copy_end *linear = is_upload ? &ends->src : &ends->dst;
    *texels = (weir__copy_end){array, region ? *region : (weir_region){0}};
    *linear = (weir__copy_end){.given = span};
    weir__box box;
    WEIR__TRY(weir__span_take_pixels(&linear->given, is_upload ? "src" : "dst", &linear->pixels));
    WEIR__TRY(weir__measure_array_copy(ends, &box));
    WEIR__TRY(weir__check_span(weir__context_of(stream), linear->given, ends->extent, !is_upload,
                               &linear->span));
    weir_status status = weir__plan_array_copy(&copy, &box);
    if (status == WEIR_OK)
        status = weir__enqueue(stream, &copy.op);
    return weir__user_data_finish(linear->span.owner, status);
}

weir_status weir_array_copy_from(weir_stream *stream, weir_array *array, weir_span src,
                                 const weir_region *region) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    return enqueue(stream, array, src, region, true);
}

weir_status weir_array_copy_to(weir_stream *stream, weir_array *array, weir_span dst,
                               const weir_region *region) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    return enqueue(stream, array, dst, region, false);
}
