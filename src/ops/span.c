#include "ops/span.h"

#include <inttypes.h>

#include "core/foreign_backing.h"
#include "core/symbol.h"
#include "memory/peer.h"
#include "queue/zeroing.h"

enum {
    IS_VALUE = 1,
    IS_BUFFER = 2,
    IS_OVERRUN = 4,
    IS_UNBOUND = 32,
    IS_PEER = 64,
    ALL_FLAGS = 103,
    IS_BOUND = 128 /* Not the program's to set. */
};

/* Two more bits of the flags hold a weir_pixels. Both are set for a value that is not one. */
enum { PIXELS_SHIFT = 3, BAD_PIXELS = 3, PIXELS_MASK = BAD_PIXELS << PIXELS_SHIFT };

weir_span weir_span_host(const void *data, size_t size) {
    return (weir_span){.host = (void *)data, .size = size};
}

weir_span weir_span_value(const void *data, size_t size) {
    return (weir_span){.host = (void *)data, .size = size, .flags = IS_VALUE};
}

weir_span weir_span_unbound(size_t size) {
    return (weir_span){.size = size, .flags = IS_UNBOUND};
}

weir_span weir_span_buffer(weir_buffer *buffer) {
    return (weir_span){.buffer = buffer, .size = weir_buffer_get_size(buffer), .flags = IS_BUFFER};
}

weir_span weir_span_peer(weir_buffer *buffer) {
    weir_span span = weir_span_buffer(buffer);
    span.flags |= IS_PEER;
    return span;
}

weir_span weir_span_slice(weir_span span, size_t offset_bytes, size_t size) {
    if (offset_bytes > span.size || size > span.size - offset_bytes)
        span.flags |= IS_OVERRUN;
    span.offset_bytes += offset_bytes;
    span.size = size;
    return span;
}

weir_span weir_span_pitched(weir_span span, size_t pitch_bytes, size_t slice_pitch_bytes) {
    span.pitch_bytes = pitch_bytes;
    span.slice_pitch_bytes = slice_pitch_bytes;
    return span;
}

weir_span weir_span_pixels(weir_span span, weir_pixels pixels) {
    span.flags &= ~(uint32_t)PIXELS_MASK;
    span.flags |= WEIR__MIN((uint32_t)pixels, (uint32_t)BAD_PIXELS) << PIXELS_SHIFT;
    return span;
}

weir_status weir__span_take_pixels(weir_span *span, const char *name, weir_pixels *pixels) {
    const uint32_t bits = (span->flags & PIXELS_MASK) >> PIXELS_SHIFT;
    if (bits == BAD_PIXELS)
        return weir__invalid("%s has pixels that are not a weir_pixels", name);
    *pixels = (weir_pixels)bits;
    span->flags &= ~(uint32_t)PIXELS_MASK;
    return WEIR_OK;
}

weir_span weir_span_owned(weir_span span, weir_destroy_fn owner, void *data) {
    span.owner = owner;
    span.owner_data = data;
    return span;
}

weir_status weir__check_extent(weir_extent *extent) {
    uint64_t bytes;
    extent->num_rows = WEIR__MAX(extent->num_rows, 1);
    extent->num_slices = WEIR__MAX(extent->num_slices, 1);
    if (__builtin_mul_overflow(extent->row_bytes, extent->num_rows, &bytes) ||
        __builtin_mul_overflow(bytes, extent->num_slices, &bytes) || bytes > WEIR__MOST_BYTES)
        return weir__invalid("extent is %" PRIu64 " x %" PRIu64 " x %" PRIu64
                             " bytes, which overflows",
                             extent->row_bytes, extent->num_rows, extent->num_slices);
    return WEIR_OK;
}

/* Saturates, so that a product that overflows is simply larger than every span. */
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c) {
    uint64_t result;
    return __builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)
               ? UINT64_MAX
               : result;
}

/* A negative number has wrapped on its way into the unsigned field. */
static weir_status check_sign(uint64_t pitch, const char *name, const char *field) {
    if (pitch <= INT64_MAX)
        return WEIR_OK;
    return weir__invalid("%s has %s %" PRId64 ", which is negative, but a copy cannot flip", name,
                         field, (int64_t)pitch);
}

static weir_status refuse_reach(const weir_span *span, const char *name, uint64_t reach) {
    if (!span->pitch_bytes && !span->slice_pitch_bytes)
        return weir__invalid("%s has %" PRIu64 " bytes, but the copy needs %" PRIu64, name,
                             span->size, reach);
    return weir__invalid("%s has %" PRIu64 " bytes, but the copy needs %" PRIu64
                         " with pitch_bytes %" PRIu64 " and slice_pitch_bytes %" PRIu64,
                         name, span->size, reach, span->pitch_bytes, span->slice_pitch_bytes);
}

static weir_status check_layout(const weir_span *span, const char *name, weir_extent extent,
                                weir__checked_span *checked) {
    uint64_t pitch = span->pitch_bytes ? span->pitch_bytes : extent.row_bytes;
    if (pitch < extent.row_bytes)
        return weir__invalid("%s has pitch_bytes %" PRIu64 ", but a row has %" PRIu64 " bytes",
                             name, pitch, extent.row_bytes);
    uint64_t slice_bytes = multiply_add(pitch, extent.num_rows - 1, extent.row_bytes);
    uint64_t slice_pitch =
        span->slice_pitch_bytes ? span->slice_pitch_bytes : multiply_add(pitch, extent.num_rows, 0);
    if (slice_pitch < slice_bytes)
        return weir__invalid("%s has slice_pitch_bytes %" PRIu64 ", but a slice has %" PRIu64
                             " bytes",
                             name, slice_pitch, slice_bytes);
    checked->reach =
        extent.row_bytes ? multiply_add(slice_pitch, extent.num_slices - 1, slice_bytes) : 0;
    if (checked->reach > span->size)
        return refuse_reach(span, name, checked->reach);
    /*
     * With one row or one slice that pitch is unused. Normalize it, so that it cannot exceed the
     * driver's limits or make the copy look pitched.
     */
    checked->rows.pitch_bytes = extent.num_rows > 1 ? pitch : extent.row_bytes;
    /* Treat slices of one row each as rows, which one driver call can copy at any pitch. */
    if (extent.num_rows == 1 && extent.num_slices > 1)
        checked->rows.pitch_bytes = slice_pitch;
    checked->rows.slice_pitch_bytes =
        extent.num_slices > 1 ? slice_pitch : checked->rows.pitch_bytes * extent.num_rows;
    return WEIR_OK;
}

static weir_status check_buffer(weir_context *context, const weir_span *span, const char *name,
                                bool takes_peers) {
    if (!weir__is(span->buffer, WEIR__BUFFER)) {
        (void)weir__refuse_handle(context, span->buffer, WEIR__BUFFER, name);
        return WEIR_ERR_INVALID_ARGUMENT;
    }
    const weir__handle *buffer = &span->buffer->handle;
    if (buffer->context == context || (takes_peers && span->flags & IS_PEER))
        return WEIR_OK;
    return weir__invalid("%s \"%s\" belongs to another context (\"%s\", not \"%s\"); %s", name,
                         buffer->label, buffer->context->label, context->label,
                         takes_peers ? "to copy between contexts, use weir_span_peer"
                                     : "only a copy between two spans takes weir_span_peer");
}

static weir_status check_span(weir_context *context, const weir_span *span, const char *name,
                              bool takes_peers) {
    if (span->flags & PIXELS_MASK)
        return weir__invalid("%s has packed pixels, which only a copy with an array converts",
                             name);
    if (span->flags & ~(uint32_t)ALL_FLAGS || span->reserved[0] || span->reserved[1] ||
        span->reserved[2])
        return weir__invalid("%s has unknown flags or a reserved field that is not zero; make it "
                             "with a weir_span_ function",
                             name);
    /* Before the size, which a caller may well have worked out from the pitch. */
    WEIR__TRY(check_sign(span->pitch_bytes, name, "pitch_bytes"));
    WEIR__TRY(check_sign(span->slice_pitch_bytes, name, "slice_pitch_bytes"));
    bool is_buffer = span->buffer || span->flags & IS_BUFFER;
    if (is_buffer)
        WEIR__TRY(check_buffer(context, span, name, takes_peers));
    if (is_buffer && span->host)
        return weir__invalid("%s has both a buffer and host memory", name);
    uint64_t room = span->buffer ? span->buffer->size : weir__host_room(span->host);
    if (span->flags & IS_OVERRUN || span->offset_bytes > room ||
        span->size > room - span->offset_bytes)
        return weir__invalid("%s, %" PRIu64 " bytes at offset %" PRIu64 ", reaches past its memory",
                             name, span->size, span->offset_bytes);
    if (!is_buffer && !span->host && span->size && !(span->flags & IS_UNBOUND))
        return weir__invalid("%s is NULL, with a size of %" PRIu64, name, span->size);
    return WEIR_OK;
}

static weir_status locate_host(weir_context *context, const weir_span *span, const char *name,
                               weir__checked_span *checked) {
    checked->rows.base = (char *)span->host + span->offset_bytes;
    const uintptr_t address = (uintptr_t)checked->rows.base;
    _Atomic uintptr_t *known =
        &context->bound_addresses[address * UINT64_C(0x9e3779b97f4a7c15) >> 56];
    if (span->flags & IS_BOUND && *known == address)
        return WEIR_OK;
    weir__pointer_info info;
    WEIR__TRY(weir__inspect_pointer(context, address, &info));
    if (span->flags & IS_BOUND && info.memory == WEIR__ORDINARY)
        *known = address;
    if (info.memory == WEIR__DEVICE)
        return weir__invalid("%s is device or managed memory, not host memory; use "
                             "weir_buffer_wrap",
                             name);
    if (info.memory == WEIR__PINNED && info.bytes_left >= checked->reach) {
        checked->memory = WEIR__PINNED;
        checked->address = info.device_address;
    }
    return WEIR_OK;
}

static weir_status take_ownership(weir_context *context, const weir_span *span, weir_extent extent,
                                  weir__checked_span *checked) {
    bool is_value = span->flags & IS_VALUE && checked->reach;
    if (!is_value && !span->owner)
        return WEIR_OK;
    uint64_t bytes = is_value ? weir__extent_bytes(extent) : 0;
    checked->owner = weir__user_data_new(context, NULL, NULL, bytes);
    if (!checked->owner)
        return WEIR_ERR_OUT_OF_MEMORY;
    checked->owner->destroy = span->owner;
    checked->owner->data = span->owner_data;
    if (is_value) {
        weir__rows snapshot = weir__packed_rows(checked->owner->bytes, 0, extent);
        weir__copy_rows(&snapshot, &checked->rows, extent, 0, bytes, WEIR__CPU_SOON);
        *checked = (weir__checked_span){WEIR__ORDINARY, .rows = snapshot, .reach = bytes,
                                        .owner = checked->owner};
    }
    return WEIR_OK;
}

/* `checked` describes its buffer as the buffer's context sees it. Makes it what `context` sees. */
static weir_status reach_peer(weir_context *context, const char *name,
                              weir__checked_span *checked) {
    const weir__handle *buffer = &checked->buffer->handle;
    weir_context *owner = buffer->context;
    if (weir__is_symbolic(buffer))
        return weir__invalid(
            "%s \"%s\" belongs to a graph of another context, and has no memory outside it", name,
            buffer->label);
    /* An unmap waits only for the work of its own context. */
    if (weir__backing_of(buffer))
        return weir__fail(WEIR_ERR_UNSUPPORTED,
                          "%s \"%s\" is mapped from OpenGL, so only its own context can copy it",
                          name, buffer->label);
    WEIR__TRY(weir__check_peer(buffer, name));
    /* Only the owner's streams wait for its zeroes. */
    if (checked->buffer->zeroing)
        WEIR__TRY(weir__await_zeroing(owner, checked->buffer->zeroing));

    /* A driver's contexts share one address space, and all of them can reach its pinned memory. */
    if (owner->info.is_cpu == context->info.is_cpu)
        return checked->memory == WEIR__DEVICE && owner->device != context->device
                   ? weir__reach_other_gpu(context, owner, name)
                   : WEIR_OK;

    if (checked->memory == WEIR__DEVICE && !owner->info.is_cpu)
        return weir__fail(WEIR_ERR_UNSUPPORTED,
                          "%s \"%s\" is on %s, which the CPU device cannot reach; put the copy in "
                          "a stream of that GPU",
                          name, buffer->label, owner->info.device);
    /* What the host can address is ordinary memory to the other driver. */
    if (!checked->rows.base)
        checked->rows.base = (char *)(uintptr_t)checked->address;
    checked->memory = WEIR__ORDINARY;
    checked->address = 0;
    return WEIR_OK;
}

static weir_status check_one(weir_context *context, weir_span span, weir_extent extent, bool is_dst,
                             weir__checked_span *out) {
    const char *name = is_dst ? "dst" : "src";
    *out = (weir__checked_span){.buffer = span.buffer};
    if (is_dst && span.flags & IS_VALUE)
        return weir__invalid("dst is a value, which only a source can be");
    WEIR__TRY(check_layout(&span, name, extent, out));
    if (span.buffer) {
        out->memory = span.buffer->host ? WEIR__PINNED : WEIR__DEVICE;
        out->address = span.buffer->handle.device_id + span.offset_bytes;
        out->rows.base = span.buffer->host ? span.buffer->host + span.offset_bytes : NULL;
        if (!weir__is_direct(span.buffer, span.offset_bytes, out->reach)) {
            out->memory = WEIR__ORDINARY;
            out->address = 0;
        }
        if (span.buffer->handle.context != context)
            WEIR__TRY(reach_peer(context, name, out));
    } else if (span.flags & IS_UNBOUND) {
        out->is_unbound = true;
    } else if (out->reach) {
        WEIR__TRY(locate_host(context, &span, name, out));
    }
    return take_ownership(context, &span, extent, out);
}

/*
 * Refuses peer buffers: the caller may use a kernel, which cannot reach all that a copy engine can.
 */
weir_status weir__check_span(weir_context *context, weir_span span, weir_extent extent, bool is_dst,
                             weir__checked_span *out) {
    *out = (weir__checked_span){0};
    WEIR__TRY(check_span(context, &span, is_dst ? "dst" : "src", false));
    return check_one(context, span, extent, is_dst, out);
}

weir_status weir__check_bound_span(weir_context *context, weir_span span, weir_extent extent,
                                   bool is_dst, weir__checked_span *out) {
    *out = (weir__checked_span){0};
    WEIR__TRY(check_span(context, &span, is_dst ? "dst" : "src", false));
    span.flags |= IS_BOUND;
    return check_one(context, span, extent, is_dst, out);
}

weir_status weir__resize_span(weir_context *context, weir_span span, weir_extent old,
                              weir_extent extent, bool is_dst, weir__checked_span *checked) {
    weir__user_data *owner = checked->owner;
    /* All that is left of a value is its snapshot, which has no gaps. */
    if (span.flags & IS_VALUE)
        span = weir_span_pitched(weir_span_host(checked->rows.base, checked->reach),
                                 span.pitch_bytes ? old.row_bytes : 0,
                                 span.slice_pitch_bytes ? old.row_bytes * old.num_rows : 0);
    span.owner = NULL;
    span.flags |= IS_BOUND;
    const weir_status status = check_one(context, span, extent, is_dst, checked);
    checked->owner = owner;
    return status;
}

bool weir__spans_overlap(const weir__checked_span *a, const weir__checked_span *b,
                         weir_extent extent) {
    if (a->is_unbound || b->is_unbound)
        return false;
    uint64_t first = a->rows.base ? (uintptr_t)a->rows.base : a->address;
    uint64_t second = b->rows.base ? (uintptr_t)b->rows.base : b->address;
    uint64_t distance = first > second ? first - second : second - first;
    if (distance >= (first > second ? b : a)->reach)
        return false;
    /* Two windows of one image may interleave, as long as their columns stay apart. */
    uint64_t pitch = a->rows.pitch_bytes;
    uint64_t column = distance % pitch;
    return pitch != b->rows.pitch_bytes || a->rows.slice_pitch_bytes % pitch ||
           b->rows.slice_pitch_bytes % pitch || column < extent.row_bytes ||
           pitch - column < extent.row_bytes;
}

weir_status weir__check_spans(weir_context *context, weir_span dst, weir_span src,
                              weir_extent *extent, weir__checked_span *to,
                              weir__checked_span *from) {
    *to = *from = (weir__checked_span){0};
    /* Before the extent, which weir_copy() takes from the source. */
    WEIR__TRY(check_span(context, &src, "src", true));
    WEIR__TRY(check_span(context, &dst, "dst", true));
    WEIR__TRY(weir__check_extent(extent));
    WEIR__TRY(check_one(context, src, *extent, false, from));
    WEIR__TRY(check_one(context, dst, *extent, true, to));
    return weir__spans_overlap(to, from, *extent) ? weir__invalid("dst and src overlap") : WEIR_OK;
}
