#include "ops/transfer.h"

#include <string.h>

#include "queue/staging.h"
#include "stream/host_nodes.h"

static CUdeviceptr address_of(const weir__copy_location *location, uint64_t y, uint64_t z) {
    return location->address + (location->z + z) * location->slice_pitch_bytes +
           (location->y + y) * location->pitch_bytes + location->x_bytes;
}

/* The driver gives a slice's height in rows, and takes only pitches that fit 31 bits. */
static bool fits_rows(const weir__copy_location *location) {
    return location->array || location->pitch_bytes <= INT32_MAX;
}

static bool fits_slices(const weir__copy_location *location, weir_extent extent) {
    return location->array ||
           (fits_rows(location) && location->slice_pitch_bytes % location->pitch_bytes == 0 &&
            location->slice_pitch_bytes / location->pitch_bytes >= extent.num_rows);
}

static bool is_packed(const weir__copy_location *location, weir_extent extent) {
    return !location->array &&
           (extent.num_rows == 1 || location->pitch_bytes == extent.row_bytes) &&
           (extent.num_slices == 1 ||
            location->slice_pitch_bytes == extent.row_bytes * extent.num_rows);
}

/* The two sides of CUDA_MEMCPY3D have the same fields under different names. */
#define SET_SIDE(copy, side, location, row, slice)                                                 \
    do {                                                                                           \
        if ((location)->array) {                                                                   \
            (copy).side##MemoryType = CU_MEMORYTYPE_ARRAY;                                         \
            (copy).side##Array = (location)->array;                                                \
            (copy).side##XInBytes = (location)->x_bytes;                                           \
            (copy).side##Y = (location)->y + (row);                                                \
            (copy).side##Z = (location)->z + (slice);                                              \
        } else {                                                                                   \
            (copy).side##MemoryType = CU_MEMORYTYPE_UNIFIED;                                       \
            (copy).side##Device = address_of(location, row, slice);                                \
            (copy).side##Pitch =                                                                   \
                fits_rows(location) ? (location)->pitch_bytes : (copy).WidthInBytes;               \
            (copy).side##Height = (copy).Depth > 1                                                 \
                                      ? (location)->slice_pitch_bytes / (location)->pitch_bytes    \
                                      : (copy).Height;                                             \
        }                                                                                          \
    } while (0)

static weir_status copy_one_box(weir__emit_target *target, const weir__copy_location *dst,
                                const weir__copy_location *src, weir_extent box, uint64_t y,
                                uint64_t z) {
    if (is_packed(dst, box) && is_packed(src, box))
        return WEIR__CU(target->context, MemcpyAsync, address_of(dst, y, z), address_of(src, y, z),
                        weir__extent_bytes(box), target->stream);
    CUDA_MEMCPY3D copy = {
        .WidthInBytes = box.row_bytes, .Height = box.num_rows, .Depth = box.num_slices};
    SET_SIDE(copy, dst, dst, y, z);
    SET_SIDE(copy, src, src, y, z);
    return WEIR__CU(target->context, Memcpy3DAsync, &copy, target->stream);
}

/* The most of `box` that one driver call can move to or from `location`. */
static weir_extent fit(const weir__copy_location *location, weir_extent box) {
    if (!fits_slices(location, box))
        box.num_slices = 1;
    if (!fits_rows(location))
        box.num_rows = 1;
    return box;
}

uint32_t weir__count_boxes(const weir__copy_location *location, weir_extent extent) {
    weir_extent box = is_packed(location, extent) ? extent : fit(location, extent);
    uint64_t count = extent.num_slices / box.num_slices * (extent.num_rows / box.num_rows);
    return (uint32_t)WEIR__MIN(count, INT32_MAX);
}

weir_status weir__copy_box(weir__emit_target *target, const weir__copy_location *dst,
                           const weir__copy_location *src, weir_extent extent) {
    bool is_flat = is_packed(dst, extent) && is_packed(src, extent);
    weir_extent box = is_flat ? extent : fit(dst, fit(src, extent));
    for (uint64_t z = 0; z < extent.num_slices; z += box.num_slices)
        for (uint64_t y = 0; y < extent.num_rows; y += box.num_rows)
            WEIR__TRY(copy_one_box(target, dst, src, box, y, z));
    return WEIR_OK;
}

typedef struct transfer_method {
    bool is_upload;
    weir_status (*move)(const void *device_side, const weir__piece *piece,
                        weir__emit_target *target);
    _Alignas(16) char device_side[WEIR__DEVICE_SIDE_BYTES];
} transfer_method;
_Static_assert(sizeof(transfer_method) <= WEIR__COPY_METHOD_BYTES, "a copy must have room for it");

static const weir__checked_span *span_of(const weir__copy_ends *ends, bool is_upload) {
    return is_upload ? &ends->src.span : &ends->dst.span;
}

static weir_status move_chunk(const weir__op *op, char *slot, const weir__chunk *chunk,
                              weir__emit_target *target) {
    const transfer_method *method = weir__method_of(op);
    weir__piece piece = {
        .x_bytes = chunk->x_bytes,
        .y = chunk->y,
        .z = chunk->z,
        .extent = chunk->extent,
        .linear = {.address = (uintptr_t)slot,
                   .pitch_bytes = chunk->extent.row_bytes,
                   .slice_pitch_bytes = chunk->extent.row_bytes * chunk->extent.num_rows},
        .is_host = true,
        .is_upload = method->is_upload,
    };
    return method->move(method->device_side, &piece, target);
}

static weir__host_copy get_copy(const weir__op *op) {
    const transfer_method *method = weir__method_of(op);
    weir__host_copy copy = {method->is_upload ? WEIR__UPLOAD : WEIR__DOWNLOAD,
                            weir__ends_of(op)->extent};
    *(method->is_upload ? &copy.src : &copy.dst) =
        span_of(weir__ends_of(op), method->is_upload)->rows;
    return copy;
}

static weir_status emit_transfer(const weir__op *op, weir__emit_target *target) {
    const transfer_method *method = weir__method_of(op);
    const weir__checked_span *span = span_of(weir__ends_of(op), method->is_upload);
    if (span->memory == WEIR__ORDINARY)
        return weir__emit_host_nodes(op, target);
    weir__piece piece = {
        .extent = weir__ends_of(op)->extent,
        .linear = weir__location_of(span),
        .is_host = span->memory == WEIR__PINNED,
        .is_upload = method->is_upload,
    };
    piece.linear.address = weir__resolve(target->symbols, piece.linear.address);
    return method->move(method->device_side, &piece, target);
}

void weir__plan_transfer(weir__copy_op *copy, const weir__transfer *transfer) {
    static const weir__op_class transfer_class = {WEIR_NODE_COPY, emit_transfer, .has_ends = true,
                                                  .get_copy = get_copy, .move_chunk = move_chunk};
    const weir__copy_ends *ends = &copy->params.ends;
    const weir__checked_span *span = span_of(ends, transfer->is_upload);
    const void *target = weir__handle_of_end(transfer->is_upload ? &ends->dst : &ends->src);
    transfer_method method = {transfer->is_upload, transfer->move};
    memcpy(method.device_side, transfer->device_side, transfer->device_side_size);
    weir__make_copy_op(copy, &transfer_class, weir_get_label(target), &method, sizeof method);
    weir__op *op = &copy->op;
    if (span->memory == WEIR__ORDINARY) {
        op->has_host_work = true;
        op->staging_bytes = weir__ring_size_for(weir__extent_bytes(ends->extent));
        op->num_entries = 1;
    } else {
        weir__copy_location location = weir__location_of(span);
        op->num_entries = transfer->is_kernel ? 1 : weir__count_boxes(&location, ends->extent);
    }
    op->num_entries += transfer->num_extra_entries;
}
