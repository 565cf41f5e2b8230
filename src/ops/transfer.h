/*
 * Transfers: copies between a span and a target on the device, which is a buffer or an array.
 * Ordinary (pageable) memory is staged through a ring, and other memory is copied directly. Any
 * thread, and no lock.
 */
#ifndef WEIR_OPS_TRANSFER_H
#define WEIR_OPS_TRANSFER_H

#include <weir/copy.h>

#include "ops/copy_op.h"

/* One side of a driver copy: an array, or else linear memory that the device can reach. */
typedef struct weir__copy_location {
    CUarray array;
    CUdeviceptr address;
    uint64_t pitch_bytes;
    uint64_t slice_pitch_bytes;
    uint64_t x_bytes, y, z;
} weir__copy_location;

static inline weir__copy_location weir__location_of(const weir__checked_span *span) {
    return (weir__copy_location){NULL, span->address, span->rows.pitch_bytes,
                                 span->rows.slice_pitch_bytes};
}

/* The driver calls that a copy to or from `location` takes: more than one only for odd pitches. */
uint32_t weir__count_boxes(const weir__copy_location *location, weir_extent extent);

/* For `emit`: copies a box with the driver's copy engine. No axis of `extent` is zero. */
weir_status weir__copy_box(weir__emit_target *target, const weir__copy_location *dst,
                           const weir__copy_location *src, weir_extent extent);

/* A box of a transfer: all of it for a direct copy, and one chunk for a staged one. */
typedef struct weir__piece {
    uint64_t x_bytes, y, z; /* From the transfer's first element. */
    weir_extent extent;
    weir__copy_location linear; /* The span's bytes for this box. Its own offsets are zero. */
    bool is_host;               /* `linear` is pinned host memory. */
    bool is_upload;
} weir__piece;

enum { WEIR__DEVICE_SIDE_BYTES = 96 };

typedef struct weir__transfer {
    bool is_upload; /* From the span to the target. */
    /*
     * Moves one box between `piece->linear` and the target, as an `emit` would. A row is split only
     * at multiples of 48 bytes.
     */
    weir_status (*move)(const void *device_side, const weir__piece *piece,
                        weir__emit_target *target);
    const void *device_side;    /* Copied, as an operation's parameters are. */
    size_t device_side_size;    /* At most WEIR__DEVICE_SIDE_BYTES. */
    uint32_t num_extra_entries; /* Driver calls of `move`, beyond one for each piece. */
    bool is_kernel;             /* `move` takes any pitch in one launch. */
} weir__transfer;

/* Plans a copy whose ends have been checked. No axis of its extent is zero. */
void weir__plan_transfer(weir__copy_op *copy, const weir__transfer *transfer);

#endif
