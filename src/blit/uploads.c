#include "blit/uploads.h"

#include "queue/sequence.h"
#include "queue/staging.h"
#include "stream/host_nodes.h"
#include "stream/stream.h"

/* Copying a gap this short is quicker than starting another copy. */
#define MOST_GAP_BYTES (128 * WEIR__KIB)
enum { ALIGNMENT = 256, SCRATCH_USE = 0 };

typedef struct upload_params {
    char *host;
    uint64_t size;
    uint64_t address; /* An offset, until the scratch buffer exists. */
} upload_params;

typedef struct upload {
    upload_params params;
    void *uses[3]; /* The scratch buffer, and the source's own buffer and owner. */
} upload;

typedef struct plan {
    upload uploads[3 * WEIR_MAX_BLIT_SOURCES];
    size_t count;
    uint64_t size;
    weir__op blit;
} plan;

static weir__host_copy get_copy(const weir__op *op) {
    const upload_params *p = op->params;
    const weir_extent extent = {p->size, 1, 1};
    return (weir__host_copy){WEIR__UPLOAD, extent, .src = weir__packed_rows(p->host, 0, extent)};
}

static weir_status move_chunk(const weir__op *op, char *slot, const weir__chunk *chunk,
                              weir__emit_target *target) {
    const upload_params *p = op->params;
    return WEIR__CU(target->context, MemcpyAsync,
                    weir__resolve(target->symbols, p->address) + chunk->x_bytes, (uintptr_t)slot,
                    chunk->extent.row_bytes, target->stream);
}

static weir__op op_of(const upload *u, const char *label) {
    static const weir__op_class cls = {WEIR_NODE_COPY, weir__emit_host_nodes, .get_copy = get_copy,
                                       .move_chunk = move_chunk};
    return (weir__op){&cls,
                      label,
                      u->uses,
                      WEIR__COUNT(u->uses),
                      &u->params,
                      sizeof u->params,
                      .num_entries = 1,
                      .has_host_work = true,
                      .staging_bytes = weir__ring_size_for(u->params.size)};
}

/* Returns where `host` will be in the scratch buffer, at the same alignment. */
static uint64_t add_bytes(plan *p, const weir__checked_image *source, bool may_join, char *host,
                          uint64_t size) {
    upload_params *last = may_join ? &p->uploads[p->count - 1].params : NULL;
    if (!last || host < last->host || (uint64_t)(host - last->host) > last->size + MOST_GAP_BYTES) {
        const uint64_t offset = weir__round_up(p->size, ALIGNMENT) + (uintptr_t)host % ALIGNMENT;
        p->uploads[p->count] =
            (upload){{host, 0, offset}, {NULL, source->span.buffer, source->span.owner}};
        last = &p->uploads[p->count++].params;
    }
    last->size = WEIR__MAX(last->size, (uint64_t)(host - last->host) + size);
    p->size = last->address + last->size;
    return last->address + (uint64_t)(host - last->host);
}

/* Leaves out the rows above and below the region. A box's coordinates need those above to stay. */
static void plan_source(plan *p, const weir__checked_image *source, bool has_boxes,
                        weir__blit_image *image) {
    const uint32_t top = has_boxes ? 0 : image->first[1] & ~1U;
    const uint32_t last = image->first[1] + image->count[1] - 1U;
    for (uint32_t plane = 0; plane < source->num_planes; plane++) {
        const uint32_t shift = weir__is_plane_halved(image->format, plane);
        const uint64_t pitch = image->pitches[plane];
        image->planes[plane] = add_bytes(
            p, source, plane > 0, (char *)(uintptr_t)image->planes[plane] + (top >> shift) * pitch,
            ((last >> shift) - (top >> shift)) * pitch + source->row_bytes[plane]);
    }
    image->first[1] -= (uint16_t)top;
}

static weir_status add_command(weir__sequence *sequence, const weir__op *op) {
    WEIR_AUTO weir__work *work = NULL;
    for (size_t i = 0; i < op->num_uses; i++)
        if (weir__is_symbolic(op->uses[i]))
            return weir__refuse_symbol(op->uses[i]);
    WEIR__TRY(weir__work_save(sequence->queue->handle.context, op, &work));
    weir__sequence_add_op(sequence, sequence->queue, &work->op, NULL, work);
    return sequence->status;
}

/* All or nothing, as the caller of a blit that fails is free to reuse its memory. */
static weir_status hold(const weir__op *op, weir__locked_stream *locked) {
    const plan *p = op->params;
    weir__sequence sequence = {locked->queue, .is_forced = locked->is_forced};
    weir__op last = p->blit;
    last.uses = op->uses;
    for (size_t i = 0; i <= p->count && sequence.status == WEIR_OK; i++) {
        const weir__op next = i < p->count ? op_of(&p->uploads[i], op->label) : last;
        sequence.status = add_command(&sequence, &next);
    }
    if (sequence.status == WEIR_OK)
        weir__sequence_count(&sequence);
    return weir__sequence_enqueue(&sequence);
}

/* Copies that a capture has recorded cannot be taken back, but querying its stream invalidates it.
 */
static weir_status record(weir__locked_stream *locked, const plan *p) {
    for (size_t i = 0; i <= p->count; i++) {
        const weir__op op = i < p->count ? op_of(&p->uploads[i], p->blit.label) : p->blit;
        const weir_status status = weir__submit(locked, &op);
        if (status != WEIR_OK && i > 0 && locked->queue)
            locked->scope.context->cu->StreamQuery(locked->queue->captured);
        WEIR__TRY(status);
    }
    return WEIR_OK;
}

static weir_status enqueue(weir_stream *stream, const plan *p) {
    static const weir__op_class whole_class = {WEIR_NODE_KERNEL, .hold = hold};
    const weir__op whole = {&whole_class,         p->blit.label, p->blit.uses, p->blit.num_uses, p,
                            .has_host_work = true};
    weir__locked_stream locked;
    weir__wait_for_room(stream);
    WEIR__TRY(weir__stream_lock(stream, &locked));
    return weir__stream_unlock(&locked, weir__is_running(&locked) ? weir__submit(&locked, &whole)
                                                                  : record(&locked, p));
}

weir_status weir__enqueue_staged_blit(weir_stream *stream, weir__blit *blit,
                                      const weir__checked_image *images, void **uses,
                                      const char *label) {
    plan p = {.blit = weir__blit_op(blit, uses, label)};
    weir__blit_params *kernel = &blit->kernel;
    for (uint32_t i = 0; i < kernel->num_sources; i++)
        if (images[1 + i].span.memory == WEIR__ORDINARY)
            plan_source(&p, &images[1 + i], kernel->boxes, &kernel->sources[i]);

    WEIR_AUTO weir_buffer *scratch = NULL;
    const weir__call_name call = weir__this_call;
    const weir_status status = weir_buffer_alloc(
        stream, WEIR_BUFFER_OPTIONS(.label = "a blit's sources", .size = p.size), &scratch);
    weir__this_call = call;
    if (status != WEIR_OK)
        return weir__fail(status, "sources in ordinary memory need a buffer: %s",
                          weir__last_reason());
    const uint64_t base = scratch->handle.device_id;
    for (size_t i = 0; i < p.count; i++) {
        p.uploads[i].params.address += base;
        p.uploads[i].uses[SCRATCH_USE] = scratch;
    }
    for (uint32_t i = 0; i < kernel->num_sources; i++) {
        if (images[1 + i].span.memory != WEIR__ORDINARY)
            continue;
        for (uint32_t plane = 0; plane < images[1 + i].num_planes; plane++)
            kernel->sources[i].planes[plane] += base;
        uses[weir__first_use_of(1 + i)] = scratch;
        uses[weir__first_use_of(1 + i) + 1] = NULL;
        blit->ranges[1 + i] = (weir__byte_range){0};
    }
    return enqueue(stream, &p);
}
