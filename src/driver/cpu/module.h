/* Modules of kernels that the host compiler built. */
#ifndef WEIR_DRIVER_CPU_MODULE_H
#define WEIR_DRIVER_CPU_MODULE_H

#include "driver/cpu/device.h"

enum { CPU_MAX_PARAMS = 128, CPU_SHARED_ALIGNMENT = 1024 };

struct CUfunc_st {
    cpu_object object;
    const weir_cpu_kernel *kernel;
    CUmodule module;
    uint32_t max_block_threads;
    uint32_t cluster_size[3]; /* That its code requires, or zeroes. */
    uint32_t max_shared_bytes;
    bool allows_large_clusters;
};

/* The module's variables, by their index. Needs no lock. */
void *const *weir__cpu_module_globals(CUmodule module);

/* Memory that lasts until the module is unloaded, or NULL. */
void *weir__cpu_module_allocate(CUmodule module, size_t size);

/* For an entry point that needs a current context. */
CUresult weir__cpu_check_function(CUfunction handle);

/* occupancy.c */

/* Blocks that fit an SM at once. */
uint32_t weir__cpu_blocks_per_sm(CUfunction function, uint64_t threads, size_t shared_bytes);

/* A launch's attributes. */
typedef struct cpu_groups {
    uint32_t cluster_size[3];
    bool is_cooperative;
} cpu_groups;

/* Also checks the cluster's size. */
CUresult weir__cpu_read_groups(CUfunction function, const CUlaunchConfig *config, cpu_groups *out);

CUfunction weir__cpu_find_function(CUfunction handle);

#endif
