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

weir_status warp_create_texture(weir_array *level, weir_texture **out) {
    return weir_texture_create(
        weir_get_context(level),
        WEIR_TEXTURE_OPTIONS(.array = level, .read_mode = WEIR_READ_NORMALIZED), out);
}

weir_status warp_sample_texture(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                                weir_texture *texture, weir_buffer *out) {
    return weir_launch(stream, kernel,
                       WEIR_LAUNCH_OPTIONS(.threads = {plan->map.width, plan->map.height}),
                       WEIR_ARGS(weir_arg_texture(texture), weir_arg_buffer(out),
                                 weir_arg_value(&plan->map, sizeof plan->map)));
}

weir_status warp_sample(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                        weir_array *level, weir_buffer *out) {
    WEIR_AUTO weir_texture *texture = NULL;
    TRY(warp_create_texture(level, &texture));
    return warp_sample_texture(stream, kernel, plan, texture, out);
}

static weir_status allocate(weir_stream *stream, const char *label, size_t size,
                            weir_buffer **memory) {
    return weir_buffer_create(weir_get_context(stream),
                              WEIR_BUFFER_OPTIONS(.label = label, .size = size), memory);
}

static weir_image packed_rgba(const weir_image *like) {
    return (weir_image){.format = WEIR_IMAGE_RGBA, .width = like->width, .height = like->height};
}

static size_t rgba_bytes(const weir_image *like) {
    return (size_t)4 * like->width * like->height;
}

static weir_status blit(weir_stream *stream, weir_image dst, weir_buffer *to, weir_image source,
                        weir_buffer *from) {
    dst.span = weir_span_buffer(to);
    source.span = weir_span_buffer(from);
    return weir_blit(stream, &dst, &source, 1, WEIR_BLIT_OPTIONS(.filter = WEIR_RESIZE_ANTIALIAS));
}

/* A launch cannot bind ordinary memory to a blit, so a copy comes first. */
static weir_status record_upload_and_blit(weir_stream *stream, const warp_plan *plan,
                                          weir_image dst, weir_buffer *to, weir_node **upload) {
    WEIR_AUTO weir_buffer *source = NULL;
    TRY(allocate(stream, "source", plan->source_bytes, &source));
    TRY(weir_copy(stream, weir_span_buffer(source), weir_span_unbound(plan->source_bytes)));
    TRY(weir_stream_get_last_node(stream, upload));
    return blit(stream, dst, to, plan->source, source);
}

static weir_status record_upload(weir_stream *stream, const warp_plan *plan, weir_array *array,
                                 weir_node **node) {
    if (plan->source.format == WEIR_IMAGE_RGBA) {
        TRY(weir_array_copy_from(stream, array, weir_span_unbound(plan->source_bytes), NULL));
        return weir_stream_get_last_node(stream, node);
    }
    WEIR_AUTO weir_buffer *rgba = NULL;
    TRY(allocate(stream, "source as RGBA", rgba_bytes(&plan->source), &rgba));
    TRY(record_upload_and_blit(stream, plan, packed_rgba(&plan->source), rgba, node));
    return weir_array_copy_from(stream, array, weir_span_buffer(rgba), NULL);
}

/* Gives the array that holds the plan's level of the source once the stream gets there. */
static weir_status record_source(weir_stream *stream, const warp_plan *plan, weir_node **upload,
                                 weir_array **level) {
    weir_context *context = weir_get_context(stream);
    weir_array_options *options =
        WEIR_ARRAY_OPTIONS(.label = "source", .width = plan->source_width,
                           .height = plan->source_height, .num_channels = 4,
                           .format = plan->map.is_deep ? WEIR_FORMAT_U16 : WEIR_FORMAT_U8);
    if (plan->level == 0) {
        TRY(weir_array_create(context, options, level));
        return record_upload(stream, plan, *level, upload);
    }

    WEIR_AUTO weir_mipmap *mipmap = NULL;
    WEIR_AUTO weir_array *base = NULL;
    options->num_levels = plan->level + 1;
    TRY(weir_mipmap_create(context, options, &mipmap));
    TRY(weir_mipmap_get_level(mipmap, 0, &base));
    TRY(record_upload(stream, plan, base, upload));
    TRY(weir_mipmap_generate(stream, mipmap, WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true)));
    return weir_mipmap_get_level(mipmap, plan->level, level);
}

static weir_status record_warp(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                               weir_buffer *result, weir_node **upload) {
    WEIR_AUTO weir_array *level = NULL;
    TRY(record_source(stream, plan, upload, &level));
    if (plan->result.format == WEIR_IMAGE_RGBA)
        return warp_sample(stream, kernel, plan, level, result);

    WEIR_AUTO weir_buffer *rgba = NULL;
    TRY(allocate(stream, "result as RGBA", rgba_bytes(&plan->result), &rgba));
    TRY(warp_sample(stream, kernel, plan, level, rgba));
    return blit(stream, plan->result, result, packed_rgba(&plan->result), rgba);
}

static weir_status record(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                          warp_graph *out) {
    WEIR_AUTO weir_buffer *result = NULL;
    TRY(allocate(stream, "result", plan->result_bytes, &result));
    TRY(plan->is_one_blit ? record_upload_and_blit(stream, plan, plan->result, result, &out->upload)
                          : record_warp(stream, kernel, plan, result, &out->upload));
    TRY(weir_copy(stream, weir_span_unbound(plan->result_bytes), weir_span_buffer(result)));
    return weir_stream_get_last_node(stream, &out->download);
}

static weir_status capture(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                           warp_graph *out) {
    WEIR_AUTO weir_graph *graph = NULL;
    TRY(weir_capture_begin(stream, WEIR_CAPTURE_OPTIONS(.label = "warp")));
    /* The capture ends whatever happens, so that the stream stays usable. */
    weir_status recorded = record(stream, kernel, plan, out);
    TRY(weir_capture_end(stream, &graph));
    TRY(recorded);
    return weir_graph_instantiate(graph, NULL, &out->exec);
}

weir_status warp_capture(weir_stream *stream, weir_kernel *kernel, const warp_plan *plan,
                         warp_graph *out) {
    *out = (warp_graph){0};
    weir_status status = capture(stream, kernel, plan, out);
    if (status != WEIR_OK)
        warp_clear(out);
    return status;
}

weir_status warp_launch(weir_stream *stream, const warp_graph *graph, weir_span in, weir_span out) {
    return weir_graph_launch_with(
        stream, graph->exec,
        WEIR_BINDINGS(weir_bind_src(graph->upload, in), weir_bind_dst(graph->download, out)));
}

void warp_clear(warp_graph *graph) {
    weir_clear(&graph->exec);
    weir_clear(&graph->upload);
    weir_clear(&graph->download);
}
