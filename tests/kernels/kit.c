#include "kernels/kit.h"

weir_module *kit_module(const weir_kernels *kernels) {
    weir_module *module;
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.kernels = kernels), &module));
    return module;
}

weir_kernel *kit_kernel(weir_module *module, const char *name) {
    weir_kernel *kernel;
    OK(weir_module_get_kernel(module, name, &kernel));
    return kernel;
}

weir_status kit_launch(weir_module *module, const char *name, const weir_launch_options *shape,
                       const weir_arg *args, size_t num_args) {
    WEIR_AUTO weir_kernel *kernel = kit_kernel(module, name);
    return weir_launch(t.stream, kernel, shape, args, num_args);
}

void kit_check(weir_module *module, const char *name, const weir_launch_options *shape,
               const weir_arg *second) {
    uint32_t result[2] = {0};
    WEIR_AUTO weir_buffer *buffer = test_buffer_of(result, sizeof result);
    const weir_arg args[] = {weir_arg_buffer(buffer), second ? *second : (weir_arg){0}};
    OK(kit_launch(module, name, shape, args, second ? 2 : 1));
    test_read(buffer, result, sizeof result);
    if (result[0] || !result[1])
        fail_msg("%s made %u checks, and the one on line %u failed", name, result[1], result[0]);
}

int kit_result_of(weir_module *module, const char *name) {
    WEIR_AUTO weir_buffer *out = test_buffer_of(&(int){0}, sizeof(int));
    OK(kit_launch(module, name, NULL, WEIR_ARGS(weir_arg_buffer(out))));
    return (int)test_read_u32(out);
}
