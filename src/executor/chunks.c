#include "executor/chunks.h"

#include "base/memory.h"

/* A multiple of every texel size, three-byte pixels included. */
enum { ROW_GRAIN = 48, SLOT_ALIGNMENT = 512, PIPELINE_DEPTH = 4 };

/* Below this, the two driver calls of another chunk cost more than overlapping it saves. */
#define SMALLEST_CHUNK (512 * WEIR__KIB)

/* The largest share of `total`, at most `most`, that cuts it into nearly equal parts. */
static uint64_t share(uint64_t total, uint64_t most) {
    return weir__div_up(total, weir__div_up(total, most));
}

static weir_extent shape_within(weir_extent extent, uint64_t bytes) {
    uint64_t slice_bytes = extent.row_bytes * extent.num_rows;
    if (slice_bytes <= bytes)
        return (weir_extent){extent.row_bytes, extent.num_rows,
                             share(extent.num_slices, bytes / slice_bytes)};
    if (extent.row_bytes <= bytes)
        return (weir_extent){extent.row_bytes, share(extent.num_rows, bytes / extent.row_bytes), 1};
    /* Where there is room, cuts also keep the alignment at which the copy engine is fastest. */
    uint64_t grain = bytes >= 64 * WEIR__KIB ? ROW_GRAIN * 32 : ROW_GRAIN;
    return (weir_extent){share(weir__div_up(extent.row_bytes, grain), bytes / grain) * grain, 1, 1};
}

weir__chunks weir__chunks_plan(weir_extent extent, size_t ring_bytes) {
    uint64_t total = weir__extent_bytes(extent);
    uint64_t bytes = WEIR__MAX(total / PIPELINE_DEPTH + total / 64, SMALLEST_CHUNK);
    if (total > WEIR__MIN(ring_bytes, SMALLEST_CHUNK))
        bytes = WEIR__MIN(bytes, ring_bytes / PIPELINE_DEPTH / SLOT_ALIGNMENT * SLOT_ALIGNMENT);

    weir__chunks chunks = {.extent = extent, .shape = shape_within(extent, bytes)};
    chunks.slot_bytes = weir__round_up(weir__extent_bytes(chunks.shape), SLOT_ALIGNMENT);
    chunks.num_slots = (uint32_t)WEIR__MIN(ring_bytes / chunks.slot_bytes, WEIR__MAX_SLOTS);
    chunks.count = (uint32_t)(weir__div_up(extent.row_bytes, chunks.shape.row_bytes) *
                              weir__div_up(extent.num_rows, chunks.shape.num_rows) *
                              weir__div_up(extent.num_slices, chunks.shape.num_slices));
    return chunks;
}

weir__chunks weir__chunks_whole(weir_extent extent) {
    return (weir__chunks){.extent = extent, .shape = extent, .count = 1, .num_slots = 1};
}

weir__chunk weir__chunks_get(const weir__chunks *chunks, uint32_t index) {
    const weir_extent all = chunks->extent;
    const weir_extent shape = chunks->shape;
    uint64_t across = weir__div_up(all.row_bytes, shape.row_bytes);
    uint64_t down = weir__div_up(all.num_rows, shape.num_rows);
    weir__chunk chunk = {
        .x_bytes = index % across * shape.row_bytes,
        .y = index / across % down * shape.num_rows,
        .z = index / across / down * shape.num_slices,
        .ring_offset = index % chunks->num_slots * chunks->slot_bytes,
    };
    chunk.extent = (weir_extent){WEIR__MIN(shape.row_bytes, all.row_bytes - chunk.x_bytes),
                                 WEIR__MIN(shape.num_rows, all.num_rows - chunk.y),
                                 WEIR__MIN(shape.num_slices, all.num_slices - chunk.z)};
    chunk.begin = (chunk.z * all.num_rows + chunk.y) * all.row_bytes + chunk.x_bytes;
    chunk.end = chunk.begin + weir__extent_bytes(chunk.extent);
    return chunk;
}
