/*
 * The driver table: every CUDA entry point that weir calls, filled in from libcuda.so.1 or by the
 * CPU device. A table is constant once it has been returned, so any thread may call through it.
 */
#ifndef WEIR_DRIVER_DRIVER_H
#define WEIR_DRIVER_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>
#include <weir/base.h>
#include <weir/kernel/abi.h>

#include "driver/entry_points.h"

typedef PFN_cuGraphGetEdges_v12030 PFN_cuGraphGetEdges_v2_v12030;

typedef struct weir__driver {
#define WEIR__FIELD(name, version) PFN_cu##name##_v##version name;
    WEIR__ENTRY_POINTS(WEIR__FIELD)
#undef WEIR__FIELD
    /* ModuleLoadData for a bundle with code for both devices: each picks its own half. */
    CUresult (*ModuleLoadKernels)(CUmodule *module, const struct weir_kernels *kernels);
    /*
     * NULL on a GPU. The CPU device overwrites idle memory that weir is about to use again, as it
     * does new memory. Neither needs a current context.
     */
    void (*PoisonMemory)(CUdeviceptr address, size_t size);
    void (*PoisonArray)(CUarray array);
    /* NULL on a GPU. After a fault: what the kernel did wrong, or "". */
    const char *(*CtxGetFaultText)(CUcontext context);
} weir__driver;

/* NVIDIA's table, loaded and initialized on first use. If NULL, `*why` says what is missing. */
const weir__driver *weir__driver_cuda(const char **why);

/* The CPU device's table. It has one device, ordinal 0. */
const weir__driver *weir__driver_cpu(void);

/*
 * For tests: every new context calls through the table that `wrap` returns for the real one. NULL
 * ends that. Set it while no context is being created.
 */
typedef const weir__driver *(*weir__driver_wrap_fn)(const weir__driver *real);
void weir__driver_set_wrapper(weir__driver_wrap_fn wrap);
const weir__driver *weir__driver_wrap(const weir__driver *real);

/* Whether `result` means that the context can never work again. */
bool weir__driver_is_fault(CUresult result);

const char *weir__driver_error_name(const weir__driver *cu, CUresult result);

/* Sets the thread's error for a driver call that failed, and returns its status. */
weir_status weir__driver_fail(const weir__driver *cu, CUresult result, const char *entry_point);

#endif
