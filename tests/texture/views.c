/* Views, borders, sRGB and the level of detail: what they read, and when they are refused. */
#include <math.h>

#include "texels.h"

#define REFUSED(words, ...)                                                                        \
    INVALID(weir_texture_create(t.context, WEIR_TEXTURE_OPTIONS(__VA_ARGS__), &texture), words)
#define SQUARE(...) WEIR_ARRAY_OPTIONS(.width = 8, .height = 8, __VA_ARGS__)
#define FLOATS .format = WEIR_FORMAT_F32, .num_channels = 1
#define BORDER .address = {WEIR_ADDRESS_BORDER}
#define FETCH(how, x, z, ...) fetch(WEIR_TEXTURE_OPTIONS(__VA_ARGS__), how, x, z)
#define assert_near(value, expected) assert_float_equal((value), (expected), 2e-3f)

static fetched fetch(const weir_texture_options *options, fetch_kind how, float x, float z) {
    WEIR_AUTO weir_texture *texture = new_texture(options);
    return sample(texture, how, x, 0.5f, z);
}

static weir_array *new_filled(const weir_array_options *options, const void *texel, size_t size) {
    weir_array *array = new_array(options);
    OK(weir_array_clear(t.stream, array, texel, size, NULL));
    return array;
}

/* Each texel holds its level, plus 10 times its layer or face. */
static weir_mipmap *new_numbered(const weir_array_options *options) {
    weir_mipmap *mipmap = new_mipmap(options);
    weir_texel_info info = {.struct_size = sizeof info};
    OK(weir_mipmap_get_info(mipmap, &info));
    for (uint32_t level = 0; level < info.num_levels; level++) {
        WEIR_AUTO weir_array *array = new_level(mipmap, level);
        for (uint32_t z = 0; z < info.depth; z++)
            OK(weir_array_clear(t.stream, array, &(float){(float)(level + 10 * z)}, sizeof(float),
                                &(weir_region){.z = z, .depth = 1}));
    }
    return mipmap;
}

TEST(a_view_counts_levels_from_its_first) {
    WEIR_AUTO weir_mipmap *mipmap = new_numbered(SQUARE(FLOATS));
    assert_near(FETCH(FETCH_2D_LOD, 0.5f, 1, .mipmap = mipmap, .first_level = 1).f[0], 2);
    assert_near(
        FETCH(FETCH_2D_LOD, 0.5f, 9, .mipmap = mipmap, .first_level = 1, .num_levels = 2).f[0], 2);
    assert_near(FETCH(FETCH_2D_LOD, 0.5f, 0, .mipmap = mipmap, .first_level = 1, .min_lod = 1).f[0],
                2);
}

TEST(the_level_of_detail_is_biased_and_clamped) {
    WEIR_AUTO weir_mipmap *mipmap = new_numbered(SQUARE(FLOATS));
    assert_near(FETCH(FETCH_2D_LOD, 0.5f, 0, .mipmap = mipmap, .min_lod = 2).f[0], 2);
    assert_near(FETCH(FETCH_2D_LOD, 0.5f, 3, .mipmap = mipmap, .max_lod = 1).f[0], 1);
    assert_near(FETCH(FETCH_2D_LOD, 0.5f, 1, .mipmap = mipmap, .mip_bias = 1).f[0], 2);
}

TEST(a_view_counts_layers_from_its_first) {
    WEIR_AUTO weir_mipmap *mipmap = new_numbered(SQUARE(FLOATS, .num_layers = 4));
    assert_near(FETCH(FETCH_LAYER, 0.5f, 1, .mipmap = mipmap, .first_layer = 2).f[0], 30);
    assert_near(
        FETCH(FETCH_LAYER, 0.5f, 3, .mipmap = mipmap, .first_layer = 1, .num_layers = 2).f[0], 20);
}

TEST(one_level_of_a_layered_mipmap_is_sampled_through_a_view) {
    WEIR_AUTO weir_mipmap *mipmap = new_numbered(SQUARE(FLOATS, .num_layers = 4));
    WEIR_AUTO weir_array *level = new_level(mipmap, 1);
    weir_texture *texture;
    REFUSED("first_level 1 and num_levels 1", .array = level);
    assert_near(
        FETCH(FETCH_LAYER, 0.5f, 2, .mipmap = mipmap, .first_level = 1, .num_levels = 1).f[0], 21);
}

TEST(a_view_of_a_cubemap_counts_cubes) {
    WEIR_AUTO weir_mipmap *mipmap =
        new_numbered(SQUARE(FLOATS, .num_layers = 3, .is_cubemap = true));
    assert_near(FETCH(FETCH_CUBE_LAYER, -1, 1, .mipmap = mipmap).f[0], 70);
    assert_near(FETCH(FETCH_CUBE_LAYER, -1, 1, .mipmap = mipmap, .first_layer = 1).f[0], 130);
    assert_near(
        FETCH(FETCH_CUBE_LAYER, 1, 2, .mipmap = mipmap, .first_layer = 1, .num_layers = 1).f[0],
        60);
}

TEST(a_view_reads_the_bits_as_another_format) {
    WEIR_AUTO weir_array *array = new_filled(SQUARE(FLOATS), &(float){1}, 4);
    assert_int_equal(FETCH(FETCH_2D_BITS, 1, 0, .array = array, .num_channels = 4).u[3], 0x3f);
    assert_near(
        FETCH(FETCH_2D, 1, 0, .array = array, .format = WEIR_FORMAT_UNORM8, .num_channels = 4).f[2],
        128 / 255.f);
}

TEST(a_view_reads_normalized_formats_as_their_integers) {
    WEIR_AUTO weir_array *bytes =
        new_filled(SQUARE(.format = WEIR_FORMAT_UNORM8, .num_channels = 4), "abcd", 4);
    WEIR_AUTO weir_array *packed =
        new_filled(SQUARE(.format = WEIR_FORMAT_UNORM_10_10_10_2), "abcd", 4);
    assert_int_equal(FETCH(FETCH_2D_BITS, 1, 0, .array = bytes, .num_channels = 4).u[1], 'b');
    assert_int_equal(FETCH(FETCH_2D_BITS, 1, 0, .array = packed, .num_channels = 4).u[1], 'b');
}

TEST(a_packed_format_has_no_view_of_its_own) {
    WEIR_AUTO weir_array *array =
        new_array(SQUARE(.format = WEIR_FORMAT_UNORM_10_10_10_2, .num_layers = 2));
    weir_texture *texture;
    REFUSED("no view can have the format", .array = array, .first_layer = 1);
}

TEST(a_view_decodes_words_as_blocks) {
    const uint32_t red[2] = {0xf800}, green[2] = {0x07e0};
    WEIR_AUTO weir_array *array =
        new_filled(SQUARE(.format = WEIR_FORMAT_U32, .num_channels = 2), red, sizeof red);
    OK(weir_array_clear(t.stream, array, green, sizeof green, &(weir_region){.x = 7}));
    WEIR_AUTO weir_texture *texture =
        new_texture(WEIR_TEXTURE_OPTIONS(.array = array, .format = WEIR_FORMAT_BC1));
    assert_near(sample(texture, FETCH_2D, 27.5f, 30, 0).f[0], 1);
    assert_near(sample(texture, FETCH_2D, 28.5f, 30, 0).f[1], 1);
    weir_texel_info info = {.struct_size = sizeof info};
    OK(weir_texture_get_info(texture, &info));
    assert_true(info.width == 32 && info.element_bytes == 8 && info.size_bytes == 512);
}

TEST(the_border_colour_is_what_a_fetch_returns) {
    WEIR_AUTO weir_array *floats = new_array(SQUARE(FLOATS));
    WEIR_AUTO weir_array *shorts = new_array(SQUARE(.format = WEIR_FORMAT_I16, .num_channels = 2));
    assert_near(FETCH(FETCH_2D, -5, 0, .array = floats, BORDER, .border_color = {2.5f}).f[0], 2.5f);
    assert_true(isnan(FETCH(FETCH_2D, -5, 0, .array = floats, BORDER, .border_color = {NAN}).f[0]));
    assert_int_equal(
        FETCH(FETCH_2D_BITS, -5, 0, .array = shorts, BORDER, .border_color = {1, -300}).i[1], -300);
    assert_near(FETCH(FETCH_2D, -5, 0, .array = shorts, BORDER, .border_color = {-0.5f},
                      .read_mode = WEIR_READ_NORMALIZED)
                    .f[0],
                -0.5f);
}

TEST(srgb_decodes_colour_and_leaves_alpha) {
    for (uint32_t channels = 4; channels; channels /= 2) {
        WEIR_AUTO weir_array *array =
            new_filled(SQUARE(.format = WEIR_FORMAT_UNORM8, .num_channels = channels),
                       "\x80\x80\x80\x80", channels);
        const fetched got = FETCH(FETCH_2D, 1, 0, .array = array, .is_srgb = true);
        for (uint32_t i = 0; i < channels; i++)
            assert_near(got.f[i], i == 0 || i + 1 < channels ? 0.2159f : 0.502f);
    }
}

TEST(views_that_cannot_be_are_refused) {
    WEIR_AUTO weir_mipmap *words = new_mipmap(
        WEIR_ARRAY_OPTIONS(.width = 3, .height = 2, .format = WEIR_FORMAT_U32, .num_channels = 2));
    WEIR_AUTO weir_mipmap *blocks = new_mipmap(SQUARE(.format = WEIR_FORMAT_BC1));
    WEIR_AUTO weir_array *layers = new_array(SQUARE(FLOATS, .num_layers = 2));
    WEIR_AUTO weir_array *pairs = new_array(SQUARE(.format = WEIR_FORMAT_F32, .num_channels = 2));
    WEIR_AUTO weir_buffer *buffer = test_buffer(512);
    weir_texture *texture;
    REFUSED("first_level is 2", .mipmap = words, .first_level = 2);
    REFUSED("num_levels is 2", .mipmap = words, .first_level = 1, .num_levels = 2);
    REFUSED("not layered", .mipmap = words, .first_layer = 1);
    REFUSED("num_layers is 3", .array = layers, .num_layers = 3);
    REFUSED("take 2 bytes", .array = layers, .num_channels = 2);
    REFUSED("no view can have", .array = layers, .format = WEIR_FORMAT_UNORM_10_10_10_2);
    REFUSED("needs a resource of uint32", .array = pairs, .format = WEIR_FORMAT_BC4);
    REFUSED("level 1", .mipmap = words, .format = WEIR_FORMAT_BC1);
    REFUSED("bc1 can have none", .mipmap = blocks, .first_level = 1);
    REFUSED("first_level is 1", .buffer = buffer, FLOATS, .first_level = 1);
}

TEST(sampler_options_without_effect_are_refused) {
    WEIR_AUTO weir_array *bytes = new_array(SQUARE(.num_channels = 4));
    WEIR_AUTO weir_mipmap *cube = new_mipmap(SQUARE(FLOATS, .is_cubemap = true));
    weir_texture *texture;
    REFUSED("border_color[1] is 1, but no axis", .array = bytes, .border_color = {0, 1},
            .address[2] = WEIR_ADDRESS_BORDER);
    REFUSED("0 to 255", .array = bytes, BORDER, .border_color = {256});
    REFUSED("0 to 255", .array = bytes, BORDER, .border_color = {NAN});
    REFUSED("read as integers", .array = bytes, BORDER, .border_color = {0.5f});
    REFUSED("0 to 1", .array = bytes, BORDER, .border_color = {2},
            .read_mode = WEIR_READ_NORMALIZED);
    REFUSED("is_srgb is set, which needs a float", .array = bytes, .is_srgb = true);
    REFUSED("not a cubemap", .array = bytes, .is_seamless = true);
    REFUSED("only a linear filter", .mipmap = cube, .is_seamless = true);
    REFUSED("address[0] is border", .mipmap = cube, .is_seamless = true, BORDER);
    REFUSED("mip_bias is 1, but only", .array = bytes, .mip_bias = 1);
    REFUSED("mip_bias is nan", .mipmap = cube, .mip_bias = NAN);
    REFUSED("min_lod is 4", .mipmap = cube, .min_lod = 4);
    REFUSED("max_lod is 1", .mipmap = cube, .min_lod = 2, .max_lod = 1);
    REFUSED("max_anisotropy is 17", .mipmap = cube, .max_anisotropy = 17);
    REFUSED("needs a linear filter", .mipmap = cube, .max_anisotropy = 4);
}

TEST_MAIN(CASE(a_view_counts_levels_from_its_first),
          CASE(the_level_of_detail_is_biased_and_clamped),
          CASE(a_view_counts_layers_from_its_first), CASE(a_view_of_a_cubemap_counts_cubes),
          CASE(a_view_reads_the_bits_as_another_format),
          CASE(a_view_reads_normalized_formats_as_their_integers),
          CASE(a_packed_format_has_no_view_of_its_own),
          CASE(one_level_of_a_layered_mipmap_is_sampled_through_a_view),
          CASE(a_view_decodes_words_as_blocks), CASE(the_border_colour_is_what_a_fetch_returns),
          CASE(srgb_decodes_colour_and_leaves_alpha), CASE(views_that_cannot_be_are_refused),
          CASE(sampler_options_without_effect_are_refused))
