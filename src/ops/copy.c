/* Copies and fills of linear memory. */
#include <inttypes.h>
#include <string.h>

#include "ops/transfer.h"
#include "stream/stream.h"

static weir_status move_linear(const void *device_side, const weir__piece *piece,
                               weir__emit_target *target) {
    weir__copy_location location = *(const weir__copy_location *)device_side;
    location.address = weir__resolve(target->symbols, location.address);
    location.x_bytes = piece->x_bytes;
    location.y = piece->y;
    location.z = piece->z;
    return piece->is_upload ? weir__copy_box(target, &location, &piece->linear, piece->extent)
                            : weir__copy_box(target, &piece->linear, &location, piece->extent);
}

weir_status weir__plan_span_copy(weir__copy_op *copy) {
    const weir__copy_ends *ends = &copy->params.ends;
    const bool is_upload = ends->dst.span.memory == WEIR__DEVICE;
    /* The driver would do a host-to-host copy synchronously, inside the call. */
    if (!is_upload && ends->src.span.memory != WEIR__DEVICE)
        return weir__plan_host_copy(copy);
    weir__copy_location location = weir__location_of(is_upload ? &ends->dst.span : &ends->src.span);
    weir__transfer transfer = {.is_upload = is_upload,
                               .move = move_linear,
                               .device_side = &location,
                               .device_side_size = sizeof location,
                               .num_extra_entries = weir__count_boxes(&location, ends->extent) - 1};
    weir__plan_transfer(copy, &transfer);
    return WEIR_OK;
}

static weir_status check_unpitched(const weir_span *span, const char *name, const char *remedy) {
    if (span->pitch_bytes || span->slice_pitch_bytes)
        return weir__invalid("%s has a pitch (%s), but this call knows no rows%s", name,
                             span->pitch_bytes ? "pitch_bytes" : "slice_pitch_bytes", remedy);
    return WEIR_OK;
}

weir_status weir_copy(weir_stream *stream, weir_span dst, weir_span src) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    WEIR__TRY(check_unpitched(&dst, "dst", "; use weir_copy_pitched"));
    WEIR__TRY(check_unpitched(&src, "src", "; use weir_copy_pitched"));
    return weir__copy_spans(stream, dst, src, (weir_extent){src.size}, weir__plan_span_copy);
}

weir_status weir_copy_pitched(weir_stream *stream, weir_span dst, weir_span src,
                              weir_extent extent) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    return weir__copy_spans(stream, dst, src, extent, weir__plan_span_copy);
}

typedef struct fill_params {
    CUdeviceptr address;
    size_t count;
    uint32_t pattern;
    uint32_t pattern_bytes;
} fill_params;

static weir_status emit_fill(const weir__op *op, weir__emit_target *target) {
    const fill_params *p = op->params;
    weir_context *context = target->context;
    CUdeviceptr address = weir__resolve(target->symbols, p->address);
    if (p->pattern_bytes == 1)
        return WEIR__CU(context, MemsetD8Async, address, (uint8_t)p->pattern, p->count,
                        target->stream);
    if (p->pattern_bytes == 2)
        return WEIR__CU(context, MemsetD16Async, address, (uint16_t)p->pattern, p->count,
                        target->stream);
    return WEIR__CU(context, MemsetD32Async, address, p->pattern, p->count, target->stream);
}

static weir_status fill_checked(weir_stream *stream, const weir__checked_span *dst,
                                const void *pattern, uint32_t pattern_bytes) {
    static const weir__op_class fill_class = {WEIR_NODE_FILL, emit_fill};
    static const weir__op_class empty_class = {WEIR_NODE_FILL, weir__emit_nothing};
    if (!dst->buffer)
        return weir__invalid("dst is host memory, but must be a buffer");
    if (dst->memory == WEIR__ORDINARY)
        return weir__refuse_staged(dst->buffer, "dst");
    if (dst->address % pattern_bytes || dst->reach % pattern_bytes)
        return weir__invalid("dst's start and its size of %" PRIu64
                             " bytes must be multiples of pattern_bytes (%u)",
                             dst->reach, pattern_bytes);
    fill_params params = {dst->address, dst->reach / pattern_bytes, 0, pattern_bytes};
    memcpy(&params.pattern, pattern, pattern_bytes);
    void *uses[] = {dst->buffer, dst->owner};
    return weir__enqueue(stream, &(weir__op){dst->reach ? &fill_class : &empty_class,
                                             dst->buffer->handle.label, uses, WEIR__COUNT(uses),
                                             &params, sizeof params});
}

weir_status weir_fill(weir_stream *stream, weir_span dst, const void *pattern,
                      size_t pattern_bytes) {
    WEIR__BEGIN(stream, WEIR__STREAM);
    if (!pattern)
        return weir__invalid("pattern is NULL");
    if (pattern_bytes != 1 && pattern_bytes != 2 && pattern_bytes != 4)
        return weir__invalid("pattern_bytes is %zu, but must be 1, 2 or 4", pattern_bytes);
    WEIR__TRY(check_unpitched(&dst, "dst", ""));
    weir__checked_span checked;
    WEIR__TRY(weir__check_span(weir__context_of(stream), dst, (weir_extent){dst.size, 1, 1}, true,
                               &checked));
    return weir__user_data_finish(checked.owner,
                                  fill_checked(stream, &checked, pattern, (uint32_t)pattern_bytes));
}
