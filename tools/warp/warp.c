/* The device's side of a warp. Work owns what it uses, so every handle here is only a local. */
#include "warp.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        weir_status status_ = (call);                                                              \
        if (status_ != WEIR_OK)                                                                    \
            return status_;                                                                        \
    } while (0)

weir_status warp_load_kernel(weir_context *context, weir_kernel **out) {
    WEIR_AUTO weir_module *module = NULL;
    TRY(weir_module_create(context, WEIR_MODULE_OPTIONS(.label = "warp", .kernels = &warp_kernels),
                           &module));
    return weir_module_get_kernel(module, "warp", out);
}

weir_status warp_sample(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                        weir_array *level, weir_buffer *out) {
    WEIR_AUTO weir_texture *texture = NULL;
    TRY(weir_texture_create(weir_get_context(stream),
                            WEIR_TEXTURE_OPTIONS(.array = level, .read_mode = WEIR_READ_NORMALIZED),
                            &texture));
    return weir_launch(stream, kernel,
                       WEIR_LAUNCH_OPTIONS(.threads = {plan->map.width, plan->map.height}),
                       WEIR_ARGS(weir_arg_texture(texture), weir_arg_buffer(out),
                                 weir_arg_value(&plan->map, sizeof plan->map)));
}

/* Gives the array that holds the plan's level of `in` once the stream gets there. */
static weir_status upload(weir_stream *stream, const warp_plan *plan, weir_span in,
                          weir_array **level) {
    weir_context *context = weir_get_context(stream);
    weir_array_options *options =
        WEIR_ARRAY_OPTIONS(.label = "source", .width = plan->source_width,
                           .height = plan->source_height, .num_channels = 4);
    if (plan->level == 0) {
        TRY(weir_array_create(context, options, level));
        return weir_array_copy_from(stream, *level, in, NULL);
    }

    WEIR_AUTO weir_mipmap *mipmap = NULL;
    WEIR_AUTO weir_array *base = NULL;
    options->num_levels = plan->level + 1;
    TRY(weir_mipmap_create(context, options, &mipmap));
    TRY(weir_mipmap_get_level(mipmap, 0, &base));
    TRY(weir_array_copy_from(stream, base, in, NULL));
    TRY(weir_mipmap_generate(stream, mipmap, WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true)));
    return weir_mipmap_get_level(mipmap, plan->level, level);
}

weir_status warp_enqueue(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                         weir_span in, weir_span out) {
    WEIR_AUTO weir_array *level = NULL;
    WEIR_AUTO weir_buffer *result = NULL;
    uint64_t size = UINT64_C(4) * plan->map.width * plan->map.height;
    TRY(weir_buffer_create(weir_get_context(stream),
                           WEIR_BUFFER_OPTIONS(.label = "result", .size = size), &result));
    TRY(upload(stream, plan, in, &level));
    TRY(warp_sample(stream, kernel, plan, level, result));
    return weir_copy(stream, out, weir_span_buffer(result));
}

weir_status warp_capture(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                         weir_span in, weir_span out, weir_graph_exec **exec) {
    WEIR_AUTO weir_graph *graph = NULL;
    *exec = NULL;
    TRY(weir_capture_begin(stream, WEIR_CAPTURE_OPTIONS(.label = "warp")));
    /* The capture ends whatever happens, so that the stream stays usable. */
    weir_status enqueued = warp_enqueue(stream, kernel, plan, in, out);
    TRY(weir_capture_end(stream, &graph));
    TRY(enqueued);
    return weir_graph_instantiate(graph, NULL, exec);
}
