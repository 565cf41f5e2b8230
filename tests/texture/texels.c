#include "texels.h"

#include "texture_kernels.h"

size_t channel_bytes(weir_format format) {
    static const size_t sizes[] = {
        [WEIR_FORMAT_U8] = 1,  [WEIR_FORMAT_U16] = 2, [WEIR_FORMAT_U32] = 4, [WEIR_FORMAT_I8] = 1,
        [WEIR_FORMAT_I16] = 2, [WEIR_FORMAT_I32] = 4, [WEIR_FORMAT_F16] = 2, [WEIR_FORMAT_F32] = 4,
    };
    return sizes[format];
}

uint32_t level_extent(const weir_array_options *options, uint32_t level, int axis) {
    const uint32_t extents[] = {options->width, options->height, options->depth};
    return extents[axis] >> level ? extents[axis] >> level : 1;
}

size_t level_bytes(const weir_array_options *options, uint32_t level) {
    return channel_bytes(options->format) * options->num_channels *
           level_extent(options, level, 0) * level_extent(options, level, 1) *
           level_extent(options, level, 2);
}

weir_array *new_array(const weir_array_options *options) {
    weir_array *array;
    OK(weir_array_create(t.context, options, &array));
    return array;
}

weir_mipmap *new_mipmap(const weir_array_options *options) {
    weir_mipmap *mipmap;
    OK(weir_mipmap_create(t.context, options, &mipmap));
    return mipmap;
}

weir_array *new_level(weir_mipmap *mipmap, uint32_t level) {
    weir_array *array;
    OK(weir_mipmap_get_level(mipmap, level, &array));
    return array;
}

weir_texture *new_texture(const weir_texture_options *options) {
    weir_texture *texture;
    OK(weir_texture_create(t.context, options, &texture));
    return texture;
}

weir_surface *new_surface(weir_array *array) {
    weir_surface *surface;
    OK(weir_surface_create(t.context, WEIR_SURFACE_OPTIONS(.array = array), &surface));
    return surface;
}

weir_kernel *new_kernel(const char *name) {
    WEIR_AUTO weir_module *module = NULL;
    weir_kernel *kernel;
    OK(weir_module_create(t.context, WEIR_MODULE_OPTIONS(.kernels = &texture_kernels), &module));
    OK(weir_module_get_kernel(module, name, &kernel));
    return kernel;
}

weir_context *new_context(void) {
    weir_context *context;
    OK(weir_context_create(WEIR_CONTEXT_OPTIONS(.num_streams = 2), &context));
    return context;
}

uint8_t *random_bytes(size_t size, uint64_t seed) {
    uint8_t *bytes = malloc(size);
    assert_non_null(bytes);
    test_fill_random(bytes, size, seed);
    return bytes;
}

void upload(weir_array *array, const void *bytes, size_t size) {
    OK(weir_array_copy_from(t.stream, array, weir_span_host(bytes, size), NULL));
    OK(weir_stream_sync(t.stream));
}

void assert_array_holds(weir_array *array, const void *bytes, size_t size) {
    uint8_t *held = random_bytes(size, 0xbad);
    OK(weir_array_copy_to(t.stream, array, weir_span_host(held, size), NULL));
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(held, bytes, size);
    free(held);
}

void sample_many(weir_texture *texture, fetch_kind how, const probe *probes, uint32_t count,
                 fetched *results) {
    WEIR_AUTO weir_kernel *kernel = new_kernel("sample");
    WEIR_AUTO weir_buffer *in = test_buffer_of(probes, count * sizeof *probes);
    WEIR_AUTO weir_buffer *out = test_buffer(count * sizeof *results);
    OK(weir_launch(t.stream, kernel, WEIR_LAUNCH_OPTIONS(.grid = {count}),
                   WEIR_ARGS(weir_arg_texture(texture), weir_arg_u32(how), weir_arg_buffer(in),
                             weir_arg_buffer(out))));
    test_read(out, results, count * sizeof *results);
}

fetched sample(weir_texture *texture, fetch_kind how, float x, float y, float z) {
    fetched result;
    sample_many(texture, how, &(probe){x, y, z}, 1, &result);
    return result;
}
