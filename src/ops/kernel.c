/* Finding a kernel in its module, and what the driver says about it. */
#include <weir/cuda.h>

#include "base/options.h"
#include "compile/names.h"
#include "ops/module.h"

static void finalize_kernel(void *handle) {
    weir_release(((weir_kernel *)handle)->module);
}

static const weir__class kernel_class = {WEIR__KERNEL, finalize_kernel};

static weir__param_type type_named(const char *name, size_t length) {
    static const char *const integers[] = {"integer", "int", "long", "short", "char", "bool"};
    static const char *const floats[] = {"float", "double"};
    const char *space = memrchr(name, ' ', length);
    const char *word = space ? space + 1 : name;
    const size_t word_length = (size_t)(name + length - word);
    if (length && name[length - 1] == '*')
        return WEIR__POINTER_TYPE;
    for (size_t i = 0; i < WEIR__COUNT(integers); i++)
        if (strlen(integers[i]) == word_length && memcmp(integers[i], word, word_length) == 0)
            return WEIR__INTEGER_TYPE;
    for (size_t i = 0; i < WEIR__COUNT(floats); i++)
        if (strlen(floats[i]) == word_length && memcmp(floats[i], word, word_length) == 0)
            return WEIR__FLOAT_TYPE;
    return WEIR__ANY_TYPE;
}

/* Reads a list such as "float*, int", up to its end or a closing parenthesis. Returns the count. */
static size_t read_types(const char *list, uint8_t types[WEIR__MAX_ARGS]) {
    size_t count = 0;
    for (const char *at = list; *at && *at != ')'; count++) {
        const char *end = weir__skip_type(at);
        if (count < WEIR__MAX_ARGS)
            types[count] = (uint8_t)type_named(at, (size_t)(end - at));
        at = end + strspn(end, ", ");
    }
    return count;
}

/* A list is believed only if it has the driver's count, and a later one only where it knows more.
 */
static void apply_types(weir_kernel *kernel, const char *list) {
    uint8_t types[WEIR__MAX_ARGS] = {0};
    if (read_types(list, types) != kernel->num_params)
        return;
    for (uint32_t i = 0; i < kernel->num_params; i++)
        kernel->params[i].type = types[i] ? types[i] : kernel->params[i].type;
}

/*
 * compute-sanitizer reports every driver call that fails, and asking for a parameter past the last
 * is one. So that ends the list only where nothing else does: the driver's count, from CUDA 13.2
 * on, or else `count`, which is SIZE_MAX if the module's listing does not say.
 */
static weir_status read_sizes(weir_kernel *kernel, size_t count) {
    weir_context *context = kernel->handle.context;
    if (context->cu->FuncGetParamCount)
        WEIR__TRY(WEIR__CU(context, FuncGetParamCount, kernel->native, &count));
    for (size_t i = 0; i < count; i++) {
        size_t offset;
        size_t size;
        CUresult result = context->cu->FuncGetParamInfo(kernel->native, i, &offset, &size);
        if (result == CUDA_ERROR_INVALID_VALUE && count == SIZE_MAX)
            break;
        WEIR__TRY(weir__check_result(context, result, "FuncGetParamInfo"));
        if (i == WEIR__MAX_ARGS || offset + size > WEIR__MAX_ARG_BYTES)
            return weir__fail(WEIR_ERR_UNSUPPORTED,
                              "kernel \"%s\" has more than %d parameters, or %d bytes of them",
                              kernel->handle.label, WEIR__MAX_ARGS, WEIR__MAX_ARG_BYTES);
        kernel->params[kernel->num_params++].size = (uint16_t)size;
    }
    return WEIR_OK;
}

static weir_status read_params(weir_kernel *kernel, const char *symbol, const char *listed) {
    WEIR__BYTES(signature);
    uint8_t types[WEIR__MAX_ARGS];
    const bool is_listed = strcmp(listed, WEIR__UNKNOWN_PARAMS) != 0;
    kernel->has_params = kernel->handle.context->cu->FuncGetParamInfo != NULL;
    if (!kernel->has_params)
        return WEIR_OK;
    WEIR__TRY(read_sizes(kernel, is_listed ? read_types(listed, types) : SIZE_MAX));
    weir__demangle(symbol, &signature);
    WEIR__TRY(weir__bytes_check(&signature));
    const char *params = weir__find_params(signature.data);
    apply_types(kernel, listed);
    apply_types(kernel, params + (*params == '('));
    return WEIR_OK;
}

#define INFO(field, attribute)                                                                     \
    { offsetof(weir_kernel_info, field), CU_FUNC_ATTRIBUTE_##attribute }
static const struct {
    size_t offset;
    CUfunction_attribute attribute;
} info_attributes[] = {
    INFO(num_registers, NUM_REGS),
    INFO(local_bytes, LOCAL_SIZE_BYTES),
    INFO(static_shared_bytes, SHARED_SIZE_BYTES),
    INFO(max_block_threads, MAX_THREADS_PER_BLOCK),
    INFO(cluster.x, REQUIRED_CLUSTER_WIDTH),
    INFO(cluster.y, REQUIRED_CLUSTER_HEIGHT),
    INFO(cluster.z, REQUIRED_CLUSTER_DEPTH),
};

static weir_status read_info(weir_kernel *kernel) {
    for (size_t i = 0; i < WEIR__COUNT(info_attributes); i++) {
        int value;
        WEIR__TRY(WEIR__CU(kernel->handle.context, FuncGetAttribute, &value,
                           info_attributes[i].attribute, kernel->native));
        memcpy((char *)&kernel->info + info_attributes[i].offset, &value, sizeof value);
    }
    return WEIR_OK;
}

/*
 * The driver's limits belong to the function, which other handles, threads and graphs share. Set to
 * the most that the device allows, they are the same for all, and no launch has to touch them.
 */
static weir_status lift_limits(weir_kernel *kernel) {
    weir_context *context = kernel->handle.context;
    weir_kernel_info *info = &kernel->info;
    info->max_shared_bytes = context->info.max_shared_bytes - info->static_shared_bytes;
    WEIR__TRY(WEIR__CU(context, FuncSetAttribute, kernel->native,
                       CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       (int)info->max_shared_bytes));
    if (!weir__attribute(context, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH))
        return WEIR_OK;
    return WEIR__CU(context, FuncSetAttribute, kernel->native,
                    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

static weir_status find(weir_kernel *kernel) {
    weir_context *context = kernel->handle.context;
    const char *name = kernel->handle.label;
    const weir__bytes *listing = &kernel->module->listing;
    WEIR__BYTES(symbol);
    WEIR__BYTES(params);
    weir__listed line = {name, WEIR__UNKNOWN_PARAMS};
    if (listing->size)
        WEIR__TRY(weir__find_listed(listing->data, name, &line));
    weir__bytes_add(&symbol, line.symbol, strcspn(line.symbol, "\t"));
    weir__bytes_add(&params, line.params, strcspn(line.params, "\t"));
    WEIR__TRY(weir__bytes_check(&symbol));
    WEIR__TRY(weir__bytes_check(&params));
    CUresult result =
        context->cu->ModuleGetFunction(&kernel->native, kernel->module->native, symbol.data);
    if (result == CUDA_ERROR_NOT_FOUND || result == CUDA_ERROR_INVALID_VALUE)
        return weir__fail(WEIR_ERR_NOT_FOUND, "the module has no kernel \"%s\"", name);
    WEIR__TRY(weir__check_result(context, result, "ModuleGetFunction"));
    WEIR__TRY(read_info(kernel));
    WEIR__TRY(lift_limits(kernel));
    return read_params(kernel, symbol.data, params.data);
}

weir_status weir_module_get_kernel(weir_module *module, const char *name, weir_kernel **out) {
    WEIR__BEGIN_OUT(module, WEIR__MODULE, out);
    if (!name)
        return weir__invalid("name is NULL");
    weir_context *context = module->handle.context;
    weir__scope scope;
    WEIR__TRY(weir__enter(context, &scope));
    weir_kernel *kernel = weir__handle_new(context, &kernel_class, sizeof *kernel, name);
    weir_status status = WEIR_ERR_OUT_OF_MEMORY;
    if (kernel) {
        kernel->module = weir_retain(module);
        status = find(kernel);
    }
    weir__leave(&scope);
    return weir__return_handle(status, kernel, out);
}

weir_status weir_kernel_get_info(const weir_kernel *kernel, weir_kernel_info *info) {
    WEIR__BEGIN(kernel, WEIR__KERNEL);
    return WEIR__WRITE_RESULT(info, &kernel->info);
}

weir_status weir_kernel_get_native(weir_kernel *kernel, CUfunction *out) {
    WEIR__BEGIN_OUT(kernel, WEIR__KERNEL, out);
    *out = kernel->native;
    return WEIR_OK;
}
