/* Modules of kernels that the host compiler built. */
#ifndef WEIR_DRIVER_CPU_MODULE_H
#define WEIR_DRIVER_CPU_MODULE_H

#include "driver/cpu/device.h"

enum { CPU_MAX_PARAMS = 64 };

struct CUfunc_st {
    cpu_object object;
    const weir_cpu_kernel *kernel;
};

CUfunction weir__cpu_find_function(CUfunction handle);

#endif
