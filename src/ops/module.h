/*
 * Modules and kernels. Both are constant after creation, so any thread may use them without a lock.
 * A kernel retains its module, and all kernels are loaded with it, so that no launch waits for a
 * lazy load.
 */
#ifndef WEIR_OPS_MODULE_H
#define WEIR_OPS_MODULE_H

#include <weir/module.h>

#include "compile/code.h"
#include "core/scope.h"

enum { WEIR__MAX_ARGS = 128, WEIR__MAX_ARG_BYTES = 4096 };

struct weir_module {
    weir__handle handle;
    CUmodule native;
    weir__bytes
        listing; /* As in compile/code.h. Empty if the driver is too old to list an image. */
    struct weir__loaded_code *code;
};

/* In a listing, in place of the parameters of a kernel that the driver has listed. */
#define WEIR__UNKNOWN_PARAMS "?"

typedef enum weir__param_type {
    WEIR__ANY_TYPE,
    WEIR__INTEGER_TYPE, /* In PTX, also a pointer. */
    WEIR__FLOAT_TYPE,
    WEIR__POINTER_TYPE
} weir__param_type;

typedef struct weir__param {
    uint16_t size;
    uint8_t type;
} weir__param;

/* Its label is the name that it was asked for by. */
struct weir_kernel {
    weir__handle handle;
    weir_module *module;
    CUfunction native;
    weir_kernel_info info;
    bool has_params; /* False if the driver is too old to say. */
    uint32_t num_params;
    weir__param params[WEIR__MAX_ARGS];
};

/* A module with no code yet. */
weir_status weir__module_new(weir_context *context, const weir_module_options *options,
                             weir_module **out);
/* Inside a scope. The driver waits for the device. */
weir_status weir__module_load(weir_module *module, const weir_module_options *options);

/* Inside a scope. `*out` may be set, and must then be unloaded, also on failure. */
weir_status weir__load_kernels(weir_context *context, const weir_kernels *kernels, CUmodule *out);

/* kernel_name.c */

/* One line of a listing. Each field ends with a tab or a line break. */
typedef struct weir__listed {
    const char *symbol;
    const char *params;
    const char *alias;
} weir__listed;

/* Moves to the next line, or from a zeroed one to the first. False at the end. */
bool weir__next_listed(const char *listing, weir__listed *line);

/* Finds the one kernel that `name` means, or reports the candidates. */
weir_status weir__find_listed(const char *listing, const char *name, weir__listed *out);

#endif
