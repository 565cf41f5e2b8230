/* Runs a launch's blocks, and serves their kernel: with time, shared memory and faults. */
#ifndef WEIR_DRIVER_CPU_GRID_H
#define WEIR_DRIVER_CPU_GRID_H

#include "driver/cpu/module.h"
#include "driver/cpu/node.h"

enum { CPU_ARG_ALIGNMENT = 16 };

/* A kernel node's data. */
typedef struct cpu_launch {
    const weir_cpu_kernel *kernel;
    uint32_t grid_size[3];
    uint32_t block_size[3];
    cpu_groups groups;
    CUmodule module;
    uint32_t shared_bytes;
    uint64_t num_blocks;
    uint32_t blocks_per_batch;
    uint32_t num_cores;
    _Alignas(CPU_ARG_ALIGNMENT) unsigned char args[];
} cpu_launch;

/* Without the lock. Takes blocks until none is left, or the context has faulted. */
void weir__cpu_run_blocks(cpu_node *node);

#endif
