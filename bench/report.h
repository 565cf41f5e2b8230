/* Results as a table or as JSON, on stdout. */
#ifndef WEIR_BENCH_REPORT_H
#define WEIR_BENCH_REPORT_H

#include "bench.h"

typedef enum bench_unit {
    BENCH_NS,
    BENCH_US,
    BENCH_MS,
    BENCH_GB_PER_S,
    BENCH_FRAMES_PER_S,
    BENCH_CORE_SHARE
} bench_unit;

typedef struct bench_entry {
    const char *name;
    void (*run)(bench_result *result);
    bench_unit unit;
    double target; /* The least speedup that a GPU should show. */
    const char *work, *baseline;
} bench_entry;

typedef struct bench_row {
    const bench_entry *entry;
    bench_result result;
} bench_row;

void bench_print_heading(const weir_device_info *device);
void bench_print_row(const bench_row *row);
void bench_print_json(const weir_device_info *device, const bench_row *rows, size_t num_rows);

#endif
