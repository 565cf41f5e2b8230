/*
 * Linked around the server's own objects, with --wrap, so that a test can stop a request on the
 * device or fault the device. The served program has no such switch.
 *
 * A view or an image of HELD_WIDTH waits in its stream while the file $RIG_HOLD exists, and such a
 * view logs it if its work goes on. A view of FAULTY_WIDTH runs a kernel that traps. With
 * $RIG_FAKE_GPU, the CPU device may use fake_nvjpeg.c.
 */
#include <stdlib.h>
#include <unistd.h>

#include "../../../examples/viewserver/device.h"
#include "../../../examples/viewserver/nvjpeg.h"
#include "rig_kernels.h"
#include "warp.h"

enum { HELD_WIDTH = 77, FAULTY_WIDTH = 13 };

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(warp_load_kernel);
WRAP(warp_sample_texture);
WRAP(weir_mipmap_generate);
WRAP(device_close);
WRAP(nvjpeg_load);
WRAP(weir_native_launch);

static weir_kernel *fault;

static void say_sampled(void *data) {
    (void)data;
    fputs("sampled\n", stderr);
}

static void hold(void *path) {
    while (path && access(path, F_OK) == 0)
        usleep(1000);
}

weir_status __wrap_warp_load_kernel(weir_context *context, weir_kernel **out) {
    WEIR_AUTO weir_module *module = NULL;
    TRY(weir_module_create(context, WEIR_MODULE_OPTIONS(.kernels = &rig_kernels), &module));
    TRY(weir_module_get_kernel(module, "fault", &fault));
    return __real_warp_load_kernel(context, out);
}

weir_status __wrap_warp_sample_texture(weir_stream *stream, weir_kernel *kernel,
                                       const warp_plan *plan, weir_texture *level,
                                       weir_buffer *out) {
    if (plan->map.width == HELD_WIDTH) {
        TRY(weir_host_launch(stream, hold, getenv("RIG_HOLD"), 0));
        TRY(weir_host_launch(stream, say_sampled, NULL, 0));
    }
    if (plan->map.width == FAULTY_WIDTH)
        TRY(weir_launch(stream, fault, NULL, NULL, 0));
    return __real_warp_sample_texture(stream, kernel, plan, level, out);
}

weir_status __wrap_weir_mipmap_generate(weir_stream *stream, weir_mipmap *mipmap,
                                        const weir_mipgen_options *given) {
    weir_texel_info texels = WEIR_OPTIONS_INIT(weir_texel_info);
    TRY(weir_mipmap_get_info(mipmap, &texels));
    if (texels.width == HELD_WIDTH)
        TRY(weir_host_launch(stream, hold, getenv("RIG_HOLD"), 0));
    return __real_weir_mipmap_generate(stream, mipmap, given);
}

bool __wrap_nvjpeg_load(nvjpeg *out, const char *device_name, problem *why) {
    return __real_nvjpeg_load(out, getenv("RIG_FAKE_GPU") ? "cuda:0" : device_name, why);
}

/* The fake reads its input at once, so a step makes it wait for the work that writes that. */
weir_status __wrap_weir_native_launch(weir_stream *stream,
                                      const weir_native_launch_options *given) {
    if (getenv("RIG_FAKE_GPU"))
        TRY(weir_host_launch(stream, hold, NULL, 0));
    return __real_weir_native_launch(stream, given);
}

void __wrap_device_close(device *self) {
    weir_clear(&fault);
    __real_device_close(self);
}
