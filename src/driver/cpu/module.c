#include "driver/cpu/module.h"

#include <stdlib.h>
#include <string.h>

#include "driver/cpu/image.h"
#include "driver/cpu/memory.h"
#include "driver/cpu/stream.h"

typedef struct allocation {
    struct allocation *next;
    void *bytes;
} allocation;

struct CUmod_st {
    cpu_object object;
    cpu_code code;
    allocation *allocations;
    void **globals; /* Device memory, by index. */
    size_t num_entries;
    unsigned num_functions;
    CUfunction functions[];
};

static const cpu_type function_type = {.destroy = free};

static void *address_of(CUmodule module, const weir_cpu_global *global) {
    if (global->index == WEIR_CPU_IN_PLACE)
        return (void *)global->initial;
    return global->index < module->num_entries ? module->globals[global->index] : NULL;
}

static void destroy_module(void *object) {
    CUmodule module = object;
    /* When the context ends, the functions and globals, being newer, have gone first. */
    for (unsigned i = 0; i < module->num_functions; i++)
        if (weir__cpu_find_function(module->functions[i]))
            weir__cpu_destroy(module->functions[i]);
    for (const weir_cpu_kernel *entry = module->code.entries; entry && module->globals;
         entry = entry->next) {
        cpu_block *block = entry->global
                               ? weir__cpu_find_block(address_of(module, entry->global), CPU_DEVICE)
                               : NULL;
        if (block)
            weir__cpu_destroy(block);
    }
    for (allocation *next; module->allocations; module->allocations = next) {
        next = module->allocations->next;
        free(module->allocations->bytes);
        free(module->allocations);
    }
    weir__cpu_code_close(&module->code);
    free((void *)module->globals);
    free(module);
}

static const cpu_type module_type = {
    .destroy = destroy_module, .needs_context = true, .is_unsafe = true, .is_draining = true};

CUfunction weir__cpu_find_function(CUfunction handle) {
    return weir__cpu_find(&function_type, handle);
}

void *const *weir__cpu_module_globals(CUmodule module) {
    return module->globals;
}

void *weir__cpu_module_allocate(CUmodule module, size_t size) {
    allocation *added = malloc(sizeof *added);
    if (!added || posix_memalign(&added->bytes, CPU_SHARED_ALIGNMENT, size) != 0) {
        free(added);
        return NULL;
    }
    added->next = module->allocations;
    module->allocations = added;
    weir__cpu_PoisonMemory((uintptr_t)added->bytes, size);
    return added->bytes;
}

static size_t count_params(const weir_cpu_kernel *kernel) {
    size_t count = 0;
    while (kernel->param_sizes[count] != 0)
        count++;
    return count;
}

static CUresult begin_load(const void *out, const void *image, CUcontext *context) {
    CPU_TRY(weir__cpu_current_for_create(context));
    CPU_REQUIRE(out && image);
    weir__cpu_drain();
    return weir__cpu_error(*context);
}

static CUresult add_function(CUmodule module, const weir_cpu_kernel *kernel) {
    if (count_params(kernel) > CPU_MAX_PARAMS)
        return CUDA_ERROR_INVALID_IMAGE;
    CUfunction added = weir__cpu_create(&function_type, sizeof *added, module->object.context);
    if (!added)
        return CUDA_ERROR_OUT_OF_MEMORY;
    added->kernel = kernel;
    added->module = module;
    /* Only an image's kernels have these fields. */
    if (module->code.library) {
        added->max_block_threads = kernel->max_block_threads;
        memcpy(added->cluster_size, kernel->cluster_size, sizeof added->cluster_size);
    }
    if (!added->max_block_threads || added->max_block_threads > CPU_LIMIT(MAX_THREADS_PER_BLOCK))
        added->max_block_threads = (uint32_t)CPU_LIMIT(MAX_THREADS_PER_BLOCK);
    added->max_shared_bytes = (uint32_t)CPU_LIMIT(MAX_SHARED_MEMORY_PER_BLOCK);
    module->functions[module->num_functions++] = added;
    return CUDA_SUCCESS;
}

static CUresult add_global(CUmodule module, const weir_cpu_global *global) {
    CUdeviceptr address;
    if (global->index == WEIR_CPU_IN_PLACE)
        return weir__cpu_block_adopt(module->object.context, (void *)global->initial, global->size)
                   ? CUDA_SUCCESS
                   : CUDA_ERROR_OUT_OF_MEMORY;
    if (global->index >= module->num_entries)
        return CUDA_ERROR_INVALID_IMAGE;
    CPU_TRY(weir__cpu_allocate(module->object.context, CPU_DEVICE, global->size, &address));
    module->globals[global->index] =
        memcpy(weir__cpu_pointer(address), global->initial, global->size);
    return CUDA_SUCCESS;
}

static CUresult add_entries(CUmodule module) {
    module->globals = (void **)calloc(module->num_entries + 1, sizeof(void *));
    if (!module->globals)
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (const weir_cpu_kernel *entry = module->code.entries; entry; entry = entry->next)
        CPU_TRY(entry->global ? add_global(module, entry->global) : add_function(module, entry));
    return CUDA_SUCCESS;
}

CUresult weir__cpu_ModuleLoadKernels(CUmodule *out, const struct weir_kernels *kernels) {
    CPU_ENTER();
    CUcontext context;
    CPU_TRY(begin_load(out, kernels, &context));
    cpu_code code;
    CPU_TRY(weir__cpu_code_open(kernels, &code));
    size_t count = 0;
    for (const weir_cpu_kernel *kernel = code.entries; kernel; kernel = kernel->next)
        count++;
    CUmodule module =
        weir__cpu_create(&module_type, sizeof **out + count * sizeof(CUfunction), context);
    if (!module) {
        weir__cpu_code_close(&code);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    module->code = code;
    module->num_entries = count;
    const CUresult result = add_entries(module);
    if (result == CUDA_SUCCESS)
        *out = module;
    else
        weir__cpu_destroy(module);
    return result;
}

CUresult weir__cpu_ModuleLoadData(CUmodule *out, const void *image) {
    CPU_ENTER();
    CUcontext context;
    CPU_TRY(begin_load(out, image, &context));
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult weir__cpu_ModuleLoad(CUmodule *out, const char *path) {
    return weir__cpu_ModuleLoadData(out, path);
}

CUresult weir__cpu_ModuleUnload(CUmodule module) {
    CPU_ENTER();
    return weir__cpu_destroy_handle(&module_type, module);
}

static CUresult check_handle(const cpu_type *type, const void *handle) {
    const cpu_object *object = weir__cpu_find(type, handle);
    CUcontext current;
    CPU_TRY(weir__cpu_current(&current));
    return object ? weir__cpu_error(object->context) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult weir__cpu_check_function(CUfunction handle) {
    return check_handle(&function_type, handle);
}

CUresult weir__cpu_ModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module,
                                   const char *name) {
    CPU_ENTER();
    CPU_TRY(check_handle(&module_type, module));
    CPU_REQUIRE(name && (address || size));
    for (const weir_cpu_kernel *entry = module->code.entries; entry; entry = entry->next) {
        if (strcmp(entry->name, name) != 0)
            continue;
        CPU_REQUIRE(entry->global);
        if (address)
            *address = (uintptr_t)address_of(module, entry->global);
        if (size)
            *size = entry->global->size;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult weir__cpu_ModuleGetFunction(CUfunction *out, CUmodule module, const char *name) {
    CPU_ENTER();
    CPU_TRY(check_handle(&module_type, module));
    CPU_REQUIRE(out && name);
    for (unsigned i = 0; i < module->num_functions; i++) {
        if (strcmp(module->functions[i]->kernel->name, name) == 0) {
            *out = module->functions[i];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult weir__cpu_ModuleGetFunctionCount(unsigned *out, CUmodule module) {
    CPU_ENTER();
    CPU_TRY(check_handle(&module_type, module));
    CPU_REQUIRE(out);
    *out = module->num_functions;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_ModuleEnumerateFunctions(CUfunction *out, unsigned count, CUmodule module) {
    CPU_ENTER();
    CPU_TRY(check_handle(&module_type, module));
    CPU_REQUIRE(out);
    for (unsigned i = 0; i < count && i < module->num_functions; i++)
        out[i] = module->functions[i];
    return CUDA_SUCCESS;
}

CUresult weir__cpu_FuncGetName(const char **out, CUfunction function) {
    CPU_ENTER();
    CPU_TRY(check_handle(&function_type, function));
    CPU_REQUIRE(out);
    *out = function->kernel->name;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_FuncLoad(CUfunction function) {
    CPU_ENTER();
    return check_handle(&function_type, function);
}

CUresult weir__cpu_FuncGetAttribute(int *out, CUfunction_attribute attribute, CUfunction function) {
    CPU_ENTER();
    CPU_TRY(check_handle(&function_type, function));
    CPU_REQUIRE(out && (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    const size_t values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = function->max_block_threads,
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = function->cluster_size[0],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT] = function->cluster_size[1],
        [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = function->cluster_size[2],
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->max_shared_bytes,
        [CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = function->allows_large_clusters,
    };
    *out = (int)values[attribute];
    return CUDA_SUCCESS;
}

CUresult weir__cpu_FuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                                    int value) {
    CPU_ENTER();
    CPU_TRY(check_handle(&function_type, function));
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
        function->allows_large_clusters = value != 0;
        return CUDA_SUCCESS;
    }
    CPU_REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    CPU_REQUIRE(value >= 0 && (size_t)value <= CPU_LIMIT(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    function->max_shared_bytes = (uint32_t)value;
    return CUDA_SUCCESS;
}

CUresult weir__cpu_FuncGetParamCount(CUfunction function, size_t *count) {
    CPU_ENTER();
    CPU_TRY(check_handle(&function_type, function));
    CPU_REQUIRE(count);
    *count = count_params(function->kernel);
    return CUDA_SUCCESS;
}

CUresult weir__cpu_FuncGetParamInfo(CUfunction function, size_t index, size_t *offset,
                                    size_t *size) {
    CPU_ENTER();
    CPU_TRY(check_handle(&function_type, function));
    CPU_REQUIRE(offset && index < count_params(function->kernel));
    /* A kernel lists only sizes, so each parameter gets the alignment of a scalar of its size. */
    const uint32_t *sizes = function->kernel->param_sizes;
    size_t end = 0;
    for (size_t i = 0; i <= index; i++) {
        const uint32_t lowest_bit = sizes[i] & (0 - sizes[i]);
        *offset = weir__round_up(end, WEIR__MIN(lowest_bit, 8));
        end = *offset + sizes[i];
    }
    if (size)
        *size = sizes[index];
    return CUDA_SUCCESS;
}
