/* What kernels see through textures and surfaces. */
#include <weir/cuda.h>

#include "texels.h"

/* 16 x 16 floats that hold x + 100y. */
static weir_array *new_ramp(void) {
    float texels[256];
    for (int y = 0; y < 16; y++)
        for (int x = 0; x < 16; x++)
            texels[y * 16 + x] = (float)(x + 100 * y);
    weir_array *array = new_array(WEIR_ARRAY_OPTIONS(.width = 16, .height = 16,
                                                     .format = WEIR_FORMAT_F32, .num_channels = 1));
    upload(array, texels, sizeof texels);
    return array;
}

#define assert_near(value, expected) assert_float_equal((value), (expected), 1e-4f)

static float at(weir_texture *texture, float x, float y) {
    return sample(texture, FETCH_2D, x, y, 0).f[0];
}

TEST(a_linear_filter_blends_between_texel_centres) {
    WEIR_AUTO weir_array *array = new_ramp();
    WEIR_AUTO weir_texture *texture =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = array, .filter = WEIR_FILTER_LINEAR));
    assert_int_not_equal(weir_texture_get_id(texture), 0);
    assert_near(at(texture, 7.5f, 9.5f), 907);
    assert_near(at(texture, 15.5f, 15.5f), 1515);
    assert_near(at(texture, 1, 1), 50.5f);
    assert_near(at(texture, 4, 5), 453.5f);
}

TEST(the_default_is_the_nearest_texel_clamped) {
    WEIR_AUTO weir_array *array = new_ramp();
    WEIR_AUTO weir_texture *texture = new_texture(WEIR_TEXTURE_OPTIONS(.array = array));
    assert_near(at(texture, 4.9f, 5.1f), 504);
    assert_near(at(texture, -3, 99), 1500);
}

TEST(each_axis_has_its_own_address_mode) {
    static const float past_x[] = {[WEIR_ADDRESS_CLAMP] = 315,
                                   [WEIR_ADDRESS_WRAP] = 302,
                                   [WEIR_ADDRESS_MIRROR] = 313,
                                   [WEIR_ADDRESS_BORDER] = 0};
    WEIR_AUTO weir_array *array = new_ramp();
    for (weir_address_mode mode = WEIR_ADDRESS_CLAMP; mode <= WEIR_ADDRESS_BORDER; mode++) {
        WEIR_AUTO weir_texture *texture = new_texture(
            WEIR_TEXTURE_OPTIONS(.array = array, .is_normalized_coords = true, .address = {mode}));
        assert_near(at(texture, 18.5f / 16, 3.5f / 16), past_x[mode]);
        assert_near(at(texture, 3.5f / 16, 18.5f / 16), 1503);
    }
}

TEST(a_border_needs_no_normalized_coordinates) {
    WEIR_AUTO weir_array *array = new_ramp();
    WEIR_AUTO weir_texture *texture =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = array,
                                         .address = {WEIR_ADDRESS_BORDER, WEIR_ADDRESS_BORDER}));
    assert_near(at(texture, 15.5f, 1.5f), 115);
    assert_near(at(texture, 16.5f, 1.5f), 0);
}

TEST(lines_and_volumes_are_sampled) {
    static const float texels[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    WEIR_AUTO weir_array *line =
        new_array(WEIR_ARRAY_OPTIONS(.width = 8, .format = WEIR_FORMAT_F32, .num_channels = 1));
    WEIR_AUTO weir_array *cube =
        new_array(WEIR_ARRAY_OPTIONS(.width = 2, .height = 2, .depth = 2, .format = WEIR_FORMAT_F32,
                                     .num_channels = 1));
    upload(line, texels, sizeof texels);
    upload(cube, texels, sizeof texels);
    WEIR_AUTO weir_texture *along =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = line, .filter = WEIR_FILTER_LINEAR));
    WEIR_AUTO weir_texture *within =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = cube, .filter = WEIR_FILTER_LINEAR));
    assert_near(sample(along, FETCH_1D, 3.75f, 0, 0).f[0], 3.25f);
    assert_near(sample(within, FETCH_3D, 1.5f, 0.5f, 1).f[0], 3);
}

TEST(integers_are_read_as_stored_or_normalized) {
    WEIR_AUTO weir_array *array = new_array(
        WEIR_ARRAY_OPTIONS(.width = 1, .height = 1, .format = WEIR_FORMAT_U16, .num_channels = 2));
    upload(array, (uint16_t[]){65535, 13107}, 4);
    WEIR_AUTO weir_texture *stored = new_texture(WEIR_TEXTURE_OPTIONS(.array = array));
    WEIR_AUTO weir_texture *normalized =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = array, .read_mode = WEIR_READ_NORMALIZED));
    const fetched bits = sample(stored, FETCH_2D_BITS, 0.5f, 0.5f, 0);
    const fetched floats = sample(normalized, FETCH_2D, 0.5f, 0.5f, 0);
    assert_int_equal(bits.u[0], 65535);
    assert_int_equal(bits.u[1], 13107);
    assert_near(floats.f[0], 1);
    assert_near(floats.f[1], 0.2f);
}

TEST(a_mipmapped_texture_samples_every_level_by_default) {
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(
        WEIR_ARRAY_OPTIONS(.width = 8, .height = 8, .format = WEIR_FORMAT_F32, .num_channels = 1));
    for (uint32_t i = 0; i < 4; i++) {
        float texels[64];
        for (int j = 0; j < 64; j++)
            texels[j] = (float)(i + 1);
        WEIR_AUTO weir_array *level = new_level(mipmap, i);
        upload(level, texels, sizeof texels);
    }
    WEIR_AUTO weir_texture *nearest = new_texture(WEIR_TEXTURE_OPTIONS(.mipmap = mipmap));
    for (int i = 0; i < 4; i++)
        assert_near(sample(nearest, FETCH_2D_LOD, 0.5f, 0.5f, (float)i).f[0], (float)(i + 1));
    assert_near(sample(nearest, FETCH_2D_LOD, 0.5f, 0.5f, 9).f[0], 4);

    WEIR_AUTO weir_texture *blended = new_texture(
        WEIR_TEXTURE_OPTIONS(.mipmap = mipmap, .filter = WEIR_FILTER_LINEAR,
                             .mip_filter = WEIR_FILTER_LINEAR, .address = {WEIR_ADDRESS_WRAP}));
    assert_near(sample(blended, FETCH_2D_LOD, 0.5f, 0.5f, 1.25f).f[0], 2.25f);

    WEIR_AUTO weir_array *level = new_level(mipmap, 2);
    WEIR_AUTO weir_texture *single = new_texture(WEIR_TEXTURE_OPTIONS(.array = level));
    assert_near(at(single, 1.5f, 1.5f), 3);
}

TEST(a_linear_texture_reads_its_part_of_a_buffer) {
    weir_device_info info = {.struct_size = sizeof info};
    OK(weir_context_get_info(t.context, &info));
    uint32_t words[1024];
    test_fill_random(words, sizeof words, 1);
    const uint32_t skipped = info.texture_alignment_bytes / 4;
    weir_buffer *buffer = test_buffer_of(words, sizeof words);
    WEIR_AUTO weir_texture *texture = new_texture(
        WEIR_TEXTURE_OPTIONS(.buffer = buffer, .offset_bytes = info.texture_alignment_bytes,
                             .size = 40, .format = WEIR_FORMAT_U32, .num_channels = 1));
    weir_release(buffer);
    assert_int_equal(sample(texture, FETCH_INDEX_BITS, 0, 0, 0).u[0], words[skipped]);
    assert_int_equal(sample(texture, FETCH_INDEX_BITS, 9, 0, 0).u[0], words[skipped + 9]);
    assert_int_equal(sample(texture, FETCH_INDEX_BITS, 10, 0, 0).u[0], 0);
}

/* Sets the field that the last error names to the value that it suggests. */
static void take_advice(weir_texture_options *options) {
    const char *error = weir_last_error(), *advice = strstr(error, "(try ");
    assert_non_null(advice);
    assert_non_null(strstr(error, "multiple of"));
    const uint64_t value = strtoull(advice + strlen("(try "), NULL, 10);
    *(strstr(error, "offset_bytes is") ? &options->offset_bytes : &options->pitch_bytes) = value;
}

TEST(a_pitched_texture_of_any_width_works_once_the_errors_are_followed) {
    static uint8_t bytes[8192];
    test_fill_random(bytes, sizeof bytes, 2);
    WEIR_AUTO weir_buffer *buffer = test_buffer_of(bytes, sizeof bytes);
    for (uint32_t width = 1; width <= 257; width++) {
        weir_texture_options *options =
            WEIR_TEXTURE_OPTIONS(.buffer = buffer, .offset_bytes = width % 3 ? 2 * width + 1 : 0,
                                 .width = width, .height = 3, .num_channels = 1);
        WEIR_AUTO weir_texture *texture = NULL;
        for (int tries = 0; weir_texture_create(t.context, options, &texture) != WEIR_OK; tries++) {
            assert_true(tries < 2);
            take_advice(options);
        }
        const uint64_t pitch = options->pitch_bytes ? options->pitch_bytes : width;
        fetched corners[2];
        sample_many(texture, FETCH_2D_BITS, (probe[]){{0.5f, 0.5f}, {(float)width - 0.5f, 2.5f}}, 2,
                    corners);
        assert_int_equal(corners[0].u[0], bytes[options->offset_bytes]);
        assert_int_equal(corners[1].u[0], bytes[options->offset_bytes + 2 * pitch + width - 1]);
    }
}

static void assert_half_samples_back(const char *painter, weir_format format, weir_read_mode mode,
                                     float expected) {
    WEIR_AUTO weir_array *array =
        new_array(WEIR_ARRAY_OPTIONS(.width = 4, .height = 4, .format = format, .num_channels = 4,
                                     .is_surface_load_store = true));
    WEIR_AUTO weir_surface *surface = new_surface(array);
    WEIR_AUTO weir_texture *texture =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = array, .read_mode = mode));
    WEIR_AUTO weir_kernel *kernel = new_kernel(painter);
    OK(weir_launch(t.stream, kernel, WEIR_LAUNCH_OPTIONS(.block = {4, 4}),
                   WEIR_ARGS(weir_arg_surface(surface), weir_arg_f32(0.5f))));
    const fetched colour = sample(texture, FETCH_2D, 3.5f, 2.5f, 0);
    for (int c = 0; c < 4; c++)
        assert_near(colour.f[c], expected);
}

TEST(a_colour_written_with_the_helpers_samples_back) {
    assert_half_samples_back("paint_rgba8", WEIR_FORMAT_U8, WEIR_READ_NORMALIZED, 128.0f / 255);
    assert_half_samples_back("paint_half4", WEIR_FORMAT_F16, WEIR_READ_ELEMENT, 0.5f);
}

static weir_mipmap *new_canvas(CUmipmappedArray *native) {
    weir_mipmap *mipmap =
        new_mipmap(WEIR_ARRAY_OPTIONS(.width = 4, .height = 4, .format = WEIR_FORMAT_U32,
                                      .num_channels = 1, .is_surface_load_store = true));
    OK(weir_mipmap_get_native(mipmap, native));
    return mipmap;
}

/* Makes every handle, queues work on a level through a surface and a texture, and lets all go. */
static CUmipmappedArray queue_with_passing_handles(weir_kernel *adder, weir_kernel *sampler,
                                                   weir_buffer *in, weir_buffer *out) {
    static const uint32_t ones[4] = {1, 1, 1, 1};
    CUmipmappedArray native;
    WEIR_AUTO weir_mipmap *mipmap = new_canvas(&native);
    WEIR_AUTO weir_array *level = new_level(mipmap, 1);
    WEIR_AUTO weir_surface *surface = new_surface(level);
    WEIR_AUTO weir_texture *texture = new_texture(WEIR_TEXTURE_OPTIONS(.array = level));
    assert_int_not_equal(weir_surface_get_id(surface), 0);
    OK(weir_fill(t.stream, weir_span_buffer(out), ones, 4));
    OK(weir_array_copy_from(t.stream, level, weir_span_buffer(out), NULL));
    OK(weir_launch(t.stream, adder, WEIR_LAUNCH_OPTIONS(.block = {2, 2}),
                   WEIR_ARGS(weir_arg_surface(surface))));
    OK(weir_launch(t.stream, sampler, NULL,
                   WEIR_ARGS(weir_arg_texture(texture), weir_arg_u32(FETCH_2D_BITS),
                             weir_arg_buffer(in), weir_arg_buffer(out))));
    return native;
}

TEST(work_keeps_its_textures_and_surfaces_in_every_mode) {
    WEIR_AUTO weir_kernel *adder = new_kernel("add_position");
    WEIR_AUTO weir_kernel *sampler = new_kernel("sample");
    WEIR_AUTO weir_buffer *in = test_buffer_of(&(probe){1.5f, 1.5f}, sizeof(probe));
    FOR_EACH_MODE (mode) {
        WEIR_AUTO weir_buffer *out = test_buffer_of(&(fetched){.u = {0}}, sizeof(fetched));
        test_work_begin(mode);
        test_hold *hold = test_hold_stream(t.stream);
        CUmipmappedArray next, busy = queue_with_passing_handles(adder, sampler, in, out);
        WEIR_AUTO weir_mipmap *other = new_canvas(&next);
        test_open(hold);
        test_work_end(mode);
        assert_ptr_not_equal(next, busy);
        assert_int_equal(test_read_u32(out), 102);
    }
}

TEST(the_border_of_a_missing_axis_is_not_blended_in) {
    WEIR_AUTO weir_array *array =
        new_array(WEIR_ARRAY_OPTIONS(.width = 2, .format = WEIR_FORMAT_F32, .num_channels = 1));
    upload(array, (float[]){4, 8}, 8);
    WEIR_AUTO weir_texture *texture =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = array, .filter = WEIR_FILTER_LINEAR,
                                         .address = {WEIR_ADDRESS_BORDER, WEIR_ADDRESS_BORDER,
                                                     WEIR_ADDRESS_BORDER}));
    assert_near(sample(texture, FETCH_1D, 1, 0, 0).f[0], 6);
    assert_near(sample(texture, FETCH_1D, 0, 0, 0).f[0], 2);
}

TEST_MAIN(CASE(a_linear_filter_blends_between_texel_centres),
          CASE(the_default_is_the_nearest_texel_clamped), CASE(each_axis_has_its_own_address_mode),
          CASE(a_border_needs_no_normalized_coordinates), CASE(lines_and_volumes_are_sampled),
          CASE(integers_are_read_as_stored_or_normalized),
          CASE(a_mipmapped_texture_samples_every_level_by_default),
          CASE(a_linear_texture_reads_its_part_of_a_buffer),
          CASE(a_pitched_texture_of_any_width_works_once_the_errors_are_followed),
          CASE(a_colour_written_with_the_helpers_samples_back),
          CASE(work_keeps_its_textures_and_surfaces_in_every_mode),
          CASE(the_border_of_a_missing_axis_is_not_blended_in))
