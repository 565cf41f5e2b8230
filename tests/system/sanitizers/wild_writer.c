/* Makes the one bad write that its argument names. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sanitizer/asan_interface.h>
#include <weir/weir.h>

#include "wild_kernels.h"

enum { SIZE = 4096 };

#define MUST(call)                                                                                 \
    if ((call) != WEIR_OK)                                                                         \
    _exit(2)

static void own_callback(const char *report) {
    (void)report;
    fputs("the program's callback\n", stderr);
}

static void own_handler(int number) {
    (void)number;
    _exit(3);
}

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "";
    if (strcmp(what, "callback") == 0)
        __asan_set_error_report_callback(own_callback);
    if (strcmp(what, "handler") == 0)
        signal(SIGSEGV, own_handler);

    WEIR_AUTO weir_context *context = NULL;
    WEIR_AUTO weir_stream *stream = NULL;
    WEIR_AUTO weir_module *module = NULL;
    WEIR_AUTO weir_kernel *kernel = NULL;
    WEIR_AUTO weir_buffer *buffer = NULL;
    WEIR_AUTO weir_buffer *pinned = NULL;
    MUST(weir_context_create(WEIR_CONTEXT_OPTIONS(.device = "cpu"), &context));
    MUST(weir_stream_create(context, NULL, &stream));
    MUST(weir_module_create(context, WEIR_MODULE_OPTIONS(.kernels = &wild_kernels), &module));
    const bool is_shared = strncmp(what, "overrun_", strlen("overrun_")) == 0;
    MUST(weir_module_get_kernel(module, is_shared ? what : "store_from_last_block", &kernel));
    MUST(weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.size = SIZE), &buffer));

    void *forbidden = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const bool is_fill = strcmp(what, "fill") == 0;
    const weir_arg target = is_fill || is_shared           ? weir_arg_buffer(buffer)
                            : strcmp(what, "overrun") == 0 ? weir_arg_buffer_at(buffer, SIZE)
                                                           : weir_arg_u64((uintptr_t)forbidden);
    if (is_fill) {
        MUST(weir_buffer_create(context, WEIR_BUFFER_OPTIONS(.size = SIZE, .is_pinned = 1),
                                &pinned));
        mprotect(weir_buffer_get_host(pinned), SIZE, PROT_READ);
    }
    const weir_launch_options *shape =
        WEIR_LAUNCH_OPTIONS(.grid = {3, 2}, .block = {is_shared ? 64 : 1},
                            .shared_bytes = 64 * sizeof(uint32_t));
    MUST(weir_launch(stream, kernel, shape, &target, 1));
    /* The thread that ran the kernel goes on to this. */
    if (is_fill)
        MUST(weir_fill(stream, weir_span_buffer(pinned), "x", 1));
    MUST(weir_stream_sync(stream));
    return 0;
}
