#include "ops/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>

#include <weir/cuda.h>

#include "base/options.h"
#include "compile/names.h"
#include "memory/buffer.h"
#include "memory/device_memory.h"

/* Unloading waits for the device, so this outlives the handle. */
typedef struct weir__loaded_code {
    weir__cached cached;
    CUmodule native;
} loaded_code;

typedef struct global_buffer {
    weir_buffer buffer;
    weir_module *module;
} global_buffer;

static void unload(weir_context *context, weir__cached *cached) {
    loaded_code *code = WEIR__OUTER(cached, loaded_code, cached);
    WEIR__CU_LOGGED(context, ModuleUnload, code->native);
    weir__free(code);
}

static void finalize_module(void *handle) {
    weir_module *module = handle;
    weir__bytes_free(&module->listing);
    if (module->native)
        weir__cache_add_dead(module->handle.context, &module->code->cached);
    else
        weir__free(module->code);
}

static void finalize_global(void *handle) {
    weir_release(((global_buffer *)handle)->module);
}

static const weir__class global_class = {WEIR__BUFFER, finalize_global};
static const weir__class module_class = {WEIR__MODULE, finalize_module};

/* The driver's own words for these two say neither which GPU it is, nor what to do. */
static weir_status check_load(weir_context *context, CUresult result, const char *entry_point) {
    const weir_device_info *info = &context->info;
    const uint32_t architecture = info->compute_major * 10 + info->compute_minor;
    /* As a lack of memory, it is tried again once the modules that were released are unloaded. */
    if (info->is_cpu && result == CUDA_ERROR_OPERATING_SYSTEM && errno == EMFILE)
        return weir__fail(WEIR_ERR_OUT_OF_MEMORY,
                          "each module of the CPU device keeps a file descriptor, and the process "
                          "has none left; release modules, or raise `ulimit -n`");
    if (info->is_cpu && result == CUDA_ERROR_OPERATING_SYSTEM)
        return weir__fail_errno("create a file in memory for", "the kernels");
    if (info->is_cpu && result == CUDA_ERROR_SHARED_OBJECT_INIT_FAILED) {
        const char *reason = dlerror();
        return weir__fail(WEIR_ERR_UNSUPPORTED, "the CPU device cannot load the kernels: %s",
                          reason ? reason : "it needs /proc");
    }
    if (result != CUDA_ERROR_NO_BINARY_FOR_GPU && result != CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return weir__check_result(context, result, entry_point);
    return weir__fail(
        WEIR_ERR_UNSUPPORTED,
        "%s is sm_%u (%s), and the kernels have no code for that%s; add %u to "
        "WEIR_CUDA_ARCHITECTURES, or to nvcc's -arch, and build them again",
        info->device, architecture, info->name,
        result == CUDA_ERROR_NO_BINARY_FOR_GPU ? "" : " but PTX that is too new for the driver",
        architecture);
}

static bool can_list_functions(const weir__driver *cu) {
    return cu->ModuleGetFunctionCount && cu->ModuleEnumerateFunctions && cu->FuncLoad &&
           cu->FuncGetName;
}

/* On a driver that cannot list a module's functions, asking for one by name loads it. */
static weir_status load_listed(weir_context *context, CUmodule module, const char *listing) {
    for (weir__listed line = {0}; weir__next_listed(listing, &line);) {
        WEIR__BYTES(symbol);
        CUfunction function;
        weir__bytes_add(&symbol, line.symbol, strcspn(line.symbol, "\t"));
        WEIR__TRY(weir__bytes_check(&symbol));
        const CUresult result = context->cu->ModuleGetFunction(&function, module, symbol.data);
        /* It may be listed for another architecture. */
        if (result != CUDA_ERROR_NOT_FOUND)
            WEIR__TRY(check_load(context, result, "ModuleGetFunction"));
    }
    return WEIR_OK;
}

static weir_status load_function(weir_context *context, CUfunction function, weir__bytes *listing) {
    const char *symbol;
    WEIR__TRY(check_load(context, context->cu->FuncLoad(function), "FuncLoad"));
    if (!listing)
        return WEIR_OK;
    WEIR__TRY(WEIR__CU(context, FuncGetName, &symbol, function));
    weir__bytes_print(listing, "%s\t" WEIR__UNKNOWN_PARAMS "\t\n", symbol);
    return weir__bytes_check(listing);
}

/*
 * Left to itself the driver loads a kernel at its first launch, and waits for the device then.
 * `listing`, unless it is NULL, gets `known`, or without that what the driver lists.
 */
static weir_status load_functions(weir_context *context, CUmodule module, const char *known,
                                  weir__bytes *listing) {
    unsigned count = 0;
    if (listing && *known) {
        weir__bytes_print(listing, "%s", known);
        WEIR__TRY(weir__bytes_check(listing));
    }
    if (!can_list_functions(context->cu))
        return load_listed(context, module, known);
    WEIR__TRY(WEIR__CU(context, ModuleGetFunctionCount, &count, module));
    if (count == 0)
        return WEIR_OK;
    CUfunction *functions = weir__alloc_array(count, sizeof(CUfunction));
    if (!functions)
        return WEIR_ERR_OUT_OF_MEMORY;
    weir_status status = WEIR__CU(context, ModuleEnumerateFunctions, functions, count, module);
    for (unsigned i = 0; i < count && status == WEIR_OK; i++)
        status = load_function(context, functions[i], *known ? NULL : listing);
    weir__free(functions);
    return status;
}

static weir_status load_bundle(weir_context *context, const weir_kernels *kernels, CUmodule *out,
                               weir__bytes *listing) {
    if (kernels->version == 0 || kernels->version > WEIR_KERNELS_VERSION)
        return weir__fail(WEIR_ERR_UNSUPPORTED,
                          "kernels has version %" PRIu64 ", but weir %s reads up to version %d",
                          kernels->version, weir_version(), WEIR_KERNELS_VERSION);
    const CUresult result = context->cu->ModuleLoadKernels(out, kernels);
    if (result == CUDA_ERROR_NOT_SUPPORTED && context->info.is_cpu)
        return weir__fail(WEIR_ERR_UNSUPPORTED,
                          "the kernels were built with GPU_ONLY, and this is the CPU device");
    WEIR__TRY(check_load(context, result, "ModuleLoadKernels"));
    const char *known = kernels->version == 1  ? ""
                        : context->info.is_cpu ? kernels->cpu_listing
                                               : kernels->gpu_listing;
    return load_functions(context, *out, known, listing);
}

weir_status weir__load_kernels(weir_context *context, const weir_kernels *kernels, CUmodule *out) {
    return load_bundle(context, kernels, out, NULL);
}

static weir_status load(weir_module *module, const weir_module_options *options) {
    weir_context *context = module->handle.context;
    CUmodule *out = &module->code->native;
    weir__bytes_free(&module->listing);
    if (options->kernels)
        return load_bundle(context, options->kernels, out, &module->listing);
    CUresult result = options->image ? context->cu->ModuleLoadData(out, options->image)
                                     : context->cu->ModuleLoad(out, options->path);
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return weir__fail(WEIR_ERR_UNSUPPORTED,
                          "%s cannot run a cubin, a fatbin or PTX; build the kernels with "
                          "weir_add_kernels",
                          context->info.device);
    if (result == CUDA_ERROR_FILE_NOT_FOUND)
        return weir__fail(WEIR_ERR_NOT_FOUND, "cannot open path \"%s\"", options->path);
    WEIR__TRY(check_load(context, result, "ModuleLoad"));
    return load_functions(context, *out, "", &module->listing);
}

weir_status weir__module_new(weir_context *context, const weir_module_options *options,
                             weir_module **out) {
    weir_module *module = weir__handle_new(context, &module_class, sizeof *module, options->label);
    if (!module)
        return WEIR_ERR_OUT_OF_MEMORY;
    module->code = weir__alloc(sizeof *module->code);
    if (module->code)
        module->code->cached.destroy = unload;
    return weir__return_handle(module->code ? WEIR_OK : WEIR_ERR_OUT_OF_MEMORY, module, out);
}

weir_status weir__module_load(weir_module *module, const weir_module_options *options) {
    weir_context *context = module->handle.context;
    CUmodule *native = &module->code->native;
    weir_status status = load(module, options);
    if (status == WEIR_ERR_OUT_OF_MEMORY) {
        if (*native)
            WEIR__CU_LOGGED(context, ModuleUnload, *native);
        *native = NULL;
        weir__cache_release_memory(context, true);
        /* Released modules keep their descriptors until then. */
        while (context->info.is_cpu && weir__cache_destroy_one(context, WEIR__TO_LIMIT))
            continue;
        weir__memory_pool_trim(context, 0);
        status = load(module, options);
    }
    module->native = *native;
    return status;
}

weir_status weir_module_get_global(weir_module *module, const char *name, weir_buffer **out) {
    WEIR__BEGIN_OUT(module, WEIR__MODULE, out);
    if (!name)
        return weir__invalid("name is NULL");
    weir_context *context = module->handle.context;
    CUdeviceptr address;
    size_t size;
    weir__scope scope;
    WEIR__BYTES(symbol);
    weir__mangle_variable(name, &symbol);
    WEIR__TRY(weir__bytes_check(&symbol));
    WEIR__TRY(weir__enter(context, &scope));
    CUresult result = context->cu->ModuleGetGlobal(&address, &size, module->native, symbol.data);
    weir__leave(&scope);
    /* The driver answers INVALID_VALUE if the name is a kernel's. */
    if (result == CUDA_ERROR_NOT_FOUND || result == CUDA_ERROR_INVALID_VALUE)
        return weir__fail(WEIR_ERR_NOT_FOUND, "the module has no global \"%s\"", name);
    WEIR__TRY(weir__check_result(context, result, "ModuleGetGlobal"));

    global_buffer *global = weir__handle_new(context, &global_class, sizeof *global, name);
    if (!global)
        return WEIR_ERR_OUT_OF_MEMORY;
    global->module = weir_retain(module);
    global->buffer.handle.device_id = address;
    global->buffer.size = size;
    *out = &global->buffer;
    return WEIR_OK;
}

weir_status weir_module_get_native(weir_module *module, CUmodule *out) {
    WEIR__BEGIN_OUT(module, WEIR__MODULE, out);
    *out = module->native;
    return WEIR_OK;
}
