/*
 * The CPU device's half of a bundle of kernels: a shared object, as compile/host.h describes. Each
 * module loads it afresh, from a file in memory, and so gets variables of its own.
 */
#ifndef WEIR_DRIVER_CPU_IMAGE_H
#define WEIR_DRIVER_CPU_IMAGE_H

#include "driver/cpu/device.h"

typedef struct cpu_code {
    const weir_cpu_kernel *entries;
    void *library; /* NULL if the entries are the program's own. */
    int file;      /* It stays open, as debuggers and sanitizers read it by its path. */
} cpu_code;

CUresult weir__cpu_code_open(const struct weir_kernels *kernels, cpu_code *out);
void weir__cpu_code_close(const cpu_code *code);

#endif
