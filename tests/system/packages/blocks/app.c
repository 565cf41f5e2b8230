/* Sums 1 to 64 in a block, and fails if that has brought a C++ runtime into the process. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/weir.h>

#include "app_kernels.h"

static void check(weir_status status) {
    if (status != WEIR_OK) {
        fprintf(stderr, "%s\n", weir_last_error());
        exit(EXIT_FAILURE);
    }
}

static bool is_only_c(void) {
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        return false;
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, maps))
        is_found = strstr(line, "/libstdc++") || strstr(line, "/libc++");
    fclose(maps);
    if (is_found)
        fprintf(stderr, "the process has loaded %s", line);
    return !is_found;
}

int main(void) {
    WEIR_AUTO weir_context *context = NULL;
    WEIR_AUTO weir_stream *stream = NULL;
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_kernel *kernel = NULL;
    WEIR_AUTO weir_buffer *out = NULL;
    check(weir_context_create(NULL, &context));
    check(weir_stream_create(context, NULL, &stream));
    check(weir_module_create(context, WEIR_MODULE_OPTIONS(.kernels = &app_kernels), &module));
    check(weir_module_get_kernel(module, "sum<64>", &kernel));
    check(weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.size = sizeof(int), .is_pinned = true),
                             &out));
    check(weir_launch(stream, kernel, WEIR_LAUNCH_OPTIONS(.block = {64}),
                      WEIR_ARGS(weir_arg_buffer(out))));
    check(weir_stream_sync(stream));
    printf("%d\n", *(int *)weir_buffer_get_host(out));
    return is_only_c() ? EXIT_SUCCESS : EXIT_FAILURE;
}
