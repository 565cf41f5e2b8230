#include "blit/uploads.h"

#include "queue/sequence.h"
#include "queue/staging.h"
#include "stream/host_nodes.h"
#include "stream/stream.h"

/* Of each plane in the scratch buffer: a cache line, so that the host's stores are whole ones. */
enum { ALIGNMENT = 64 };

/* The upload uses these two, and then each source's buffer and owner. */
enum { SCRATCH_USE, GATHER_USE, SOURCE_USES };

typedef struct upload_params {
    const weir__gather *gather;
    uint64_t size;
    uint64_t address;
} upload_params;

static weir__host_copy get_copy(const weir__op *op) {
    const upload_params *p = op->params;
    return (weir__host_copy){WEIR__UPLOAD, {p->size, 1, 1}, .src.gather = p->gather};
}

static weir_status move_chunk(const weir__op *op, char *slot, const weir__chunk *chunk,
                              weir__emit_target *target) {
    const upload_params *p = op->params;
    return WEIR__CU(target->context, MemcpyAsync,
                    weir__resolve(target->symbols, p->address) + chunk->x_bytes, (uintptr_t)slot,
                    chunk->extent.row_bytes, target->stream);
}

static const weir__op_class upload_class = {WEIR_NODE_COPY, weir__emit_host_nodes,
                                            .get_copy = get_copy, .move_chunk = move_chunk};

/*
 * Where an image shrinks by a whole odd factor, as from 1,080 rows to 360, every centre falls on
 * one row. All filters but the widening one then read only that. Returns the factor, or else 1.
 */
static uint32_t find_row_step(const weir__blit_params *p, const weir__blit_image *image) {
    weir__blit_axis x = {{image->first[0], image->count[0]}};
    weir__blit_axis y = {{image->first[1], image->count[1]}};
    weir__blit_place(&p->dst, p->fit, image->is_transposed, &x, &y);
    const uint32_t step = y.from.count / y.to.count;
    return p->boxes || p->filter == WEIR_RESIZE_ANTIALIAS || weir__blit_is_yuv(p->dst.format) ||
                   y.from.count != image->count[1] || y.from.count % y.to.count || step % 2 == 0
               ? 1
               : step;
}

/*
 * Packs every `step`th of `count` rows, from the middle of the first step on, and gives the plane
 * its offset and pitch. That pitch is a `step`th of the packed one, so the rows that the kernel
 * reads are where it expects them. `skipped` rows of the plane come before them, and take no bytes.
 */
static void add_plane(weir__gather *gather, uint64_t *size, weir__blit_image *image, uint32_t plane,
                      weir__gathered rows, uint32_t skipped, uint32_t step) {
    /* A longer packed row only runs on into one that is left out. */
    step = rows.row_bytes >= (uint64_t)2 * step ? step : 1;
    const uint64_t pitch =
        step == 1 ? rows.row_bytes : weir__round_up(weir__div_up(rows.row_bytes, step), 2);
    const uint64_t lead = (skipped + step / 2) * pitch;
    const uint64_t position = weir__round_up(*size + lead, ALIGNMENT);
    gather->parts[gather->count++] =
        (weir__gathered){position, rows.base + step / 2 * rows.pitch_bytes, rows.pitch_bytes * step,
                         pitch * step, rows.num_rows / step};
    image->planes[plane] = position - lead;
    image->pitches[plane] = (uint32_t)pitch;
    *size = position + pitch * rows.num_rows;
}

/* Leaves out the rows above and below the region. A box's coordinates need those above to count. */
static void add_source(weir__gather *gather, uint64_t *size, const weir__checked_image *source,
                       const weir__blit_params *p, weir__blit_image *image) {
    const uint32_t step = find_row_step(p, image);
    const uint32_t top = p->boxes ? 0 : image->first[1] & ~1U;
    for (uint32_t plane = 0; plane < source->num_planes; plane++) {
        const uint32_t shift = weir__is_plane_halved(image->format, plane);
        const uint32_t first = image->first[1] >> shift;
        const uint32_t last = (image->first[1] + image->count[1] - 1U) >> shift;
        const uint64_t pitch = image->pitches[plane];
        const weir__gathered rows = {0, (char *)(uintptr_t)image->planes[plane] + first * pitch,
                                     pitch, source->row_bytes[plane], last + 1 - first};
        add_plane(gather, size, image, plane, rows, first - (top >> shift), shift ? 1 : step);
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

/* Both or neither, as the caller of a blit that fails is free to reuse its memory. */
static weir_status hold(const weir__op *op, weir__locked_stream *locked) {
    const weir__op *ops = op->params;
    weir__sequence sequence = {locked->queue, .is_forced = locked->is_forced};
    weir__op blit = ops[1];
    blit.uses = op->uses;
    sequence.status = add_command(&sequence, &ops[0]);
    if (sequence.status == WEIR_OK)
        sequence.status = add_command(&sequence, &blit);
    weir__sequence_count(&sequence);
    return weir__sequence_enqueue(&sequence);
}

/* A copy that a capture has recorded cannot be taken back, but querying its stream invalidates it.
 */
static weir_status record(weir__locked_stream *locked, const weir__op ops[2]) {
    WEIR__TRY(weir__submit(locked, &ops[0]));
    const weir_status status = weir__submit(locked, &ops[1]);
    if (status != WEIR_OK && locked->queue)
        locked->scope.context->cu->StreamQuery(locked->queue->captured);
    return status;
}

/* `ops` are the upload and the blit. */
static weir_status enqueue(weir_stream *stream, const weir__op ops[2]) {
    static const weir__op_class both_class = {WEIR_NODE_KERNEL, .hold = hold};
    const weir__op both = {&both_class,     ops[1].label, ops[1].uses,
                           ops[1].num_uses, ops,          .has_host_work = true};
    weir__locked_stream locked;
    weir__wait_for_room(stream);
    WEIR__TRY(weir__stream_lock(stream, &locked));
    return weir__stream_unlock(&locked, weir__is_running(&locked) ? weir__submit(&locked, &both)
                                                                  : record(&locked, ops));
}

static weir_status take_scratch(weir_stream *stream, uint64_t size, weir_buffer **out) {
    const weir__call_name call = weir__this_call;
    const weir_status status = weir_buffer_alloc(
        stream, WEIR_BUFFER_OPTIONS(.label = "a blit's sources", .size = size), out);
    weir__this_call = call;
    return status == WEIR_OK ? status
                             : weir__fail(status, "sources in ordinary memory need a buffer: %s",
                                          weir__last_reason());
}

weir_status weir__enqueue_staged_blit(weir_stream *stream, weir__blit *blit,
                                      const weir__checked_image *images, void **uses,
                                      const char *label) {
    weir__blit_params *p = &blit->kernel;
    WEIR_AUTO weir_buffer *scratch = NULL;
    WEIR_AUTO weir__user_data *list =
        weir__user_data_new(weir__context_of(stream), NULL, NULL,
                            sizeof(weir__gather) + sizeof(weir__gathered[3]) * p->num_sources);
    if (!list)
        return WEIR_ERR_OUT_OF_MEMORY;
    weir__gather *gather = (weir__gather *)(void *)list->bytes;
    upload_params upload = {gather};
    for (uint32_t i = 0; i < p->num_sources; i++)
        if (images[1 + i].span.memory == WEIR__ORDINARY)
            add_source(gather, &upload.size, &images[1 + i], p, &p->sources[i]);
    WEIR__TRY(take_scratch(stream, upload.size, &scratch));
    upload.address = scratch->handle.device_id;

    void *upload_uses[SOURCE_USES + 2 * WEIR_MAX_BLIT_SOURCES] = {
        [SCRATCH_USE] = scratch, [GATHER_USE] = list};
    size_t count = SOURCE_USES;
    for (uint32_t i = 0; i < p->num_sources; i++) {
        const weir__checked_image *source = &images[1 + i];
        if (source->span.memory != WEIR__ORDINARY)
            continue;
        for (uint32_t plane = 0; plane < source->num_planes; plane++)
            p->sources[i].planes[plane] += upload.address;
        upload_uses[count++] = source->span.buffer;
        upload_uses[count++] = source->span.owner;
        uses[weir__first_use_of(1 + i)] = scratch;
        uses[weir__first_use_of(1 + i) + 1] = NULL;
        blit->ranges[1 + i] = (weir__byte_range){0};
    }
    const weir__op kernel = weir__blit_op(blit, uses, label);
    const weir__op copy = {&upload_class,
                           kernel.label,
                           upload_uses,
                           count,
                           &upload,
                           sizeof upload,
                           .num_entries = 1,
                           .has_host_work = true,
                           .staging_bytes = weir__ring_size_for(upload.size)};
    blit->has_staged_sources = true;
    return enqueue(stream, (const weir__op[]){copy, kernel});
}
