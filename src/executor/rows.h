/*
 * Pitched host memory, and copying it.
 *
 * A position is a byte's offset as if the rows were packed. Any range of positions can be copied
 * alone, which is how a copy splits into chunks for the device and into pieces for the workers.
 * Stateless: any thread.
 */
#ifndef WEIR_EXECUTOR_ROWS_H
#define WEIR_EXECUTOR_ROWS_H

#include <weir/copy.h>

typedef struct weir__rows {
    char *base; /* Where position `origin` is. Only packed rows have an origin other than 0. */
    uint64_t origin;
    uint64_t pitch_bytes;
    uint64_t slice_pitch_bytes;
    /* For a source of one row that is gathered from many places, in place of all the above. */
    const struct weir__gather *gather;
    uint64_t gather_start; /* The gather's position that is position 0 here. */
} weir__rows;

/* Rows that give the positions from `position` on, packed. */
typedef struct weir__gathered {
    uint64_t position;
    char *base;
    uint64_t pitch_bytes;
    uint64_t row_bytes;
    uint64_t num_rows;
} weir__gathered;

/* The parts are in the order of their positions. A gap between two is not written. */
typedef struct weir__gather {
    size_t count;
    weir__gathered parts[];
} weir__gather;

/* No axis of an extent is zero inside weir. */
static inline uint64_t weir__extent_bytes(weir_extent extent) {
    return extent.row_bytes * extent.num_rows * extent.num_slices;
}

static inline weir__rows weir__packed_rows(char *base, uint64_t origin, weir_extent extent) {
    return (weir__rows){base, origin, extent.row_bytes, extent.row_bytes * extent.num_rows};
}

/* Who reads the bytes next, which decides where the stores should leave them. */
typedef enum weir__reader {
    WEIR__CPU_SOON,
    WEIR__NOBODY_SOON,
    WEIR__DEVICE_AT_ONCE, /* The device is waiting to read them. */
    WEIR__DEVICE_IN_TURN  /* After other uploads, so they will have left this core's cache. */
} weir__reader;

/* Copies positions `begin` to `end`. */
void weir__copy_rows(const weir__rows *dst, const weir__rows *src, weir_extent extent,
                     uint64_t begin, uint64_t end, weir__reader reader);

#endif
