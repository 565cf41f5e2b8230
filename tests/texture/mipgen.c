/* Mip generation, bit for bit against the model. */
#include <float.h>
#include <math.h>
#include <pthread.h>

#include "mip_model.h"

static void assert_chain(weir_mipmap *mipmap, const weir_array_options *options,
                         const uint8_t *image, const weir_mipgen_options *how) {
    uint8_t *expected = NULL;
    for (uint32_t i = 0; i < weir_mipmap_count_levels(mipmap); i++) {
        if (i > 0) {
            uint8_t *above = expected;
            expected = model_next_level(options, i - 1, above ? above : image, how);
            free(above);
        }
        const size_t size = model_level_bytes(options, i);
        uint8_t *held = random_bytes(size, 0);
        WEIR_AUTO weir_array *level = new_level(mipmap, i);
        OK(weir_array_copy_to(t.stream, level, weir_span_host(held, size), NULL));
        OK(weir_stream_sync(t.stream));
        if (memcmp(held, expected ? expected : image, size) != 0)
            fail_msg("level %u differs: %u x %u x %u, %u layers, is_cubemap %u, %u of %s, "
                     "is_alpha_weighted %u, is_srgb %u",
                     i, options->width, options->height, options->depth, options->num_layers,
                     options->is_cubemap, options->num_channels, weir_format_name(options->format),
                     how->is_alpha_weighted, how->is_srgb);
        free(held);
    }
    free(expected);
}

static void check_image(const weir_array_options *options, const void *image,
                        const weir_mipgen_options *how, test_mode mode) {
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(options);
    WEIR_AUTO weir_array *top = new_level(mipmap, 0);
    test_work_begin(mode);
    OK(weir_array_copy_from(t.stream, top, weir_span_host(image, model_level_bytes(options, 0)),
                            NULL));
    OK(weir_mipmap_generate(t.stream, mipmap, how));
    test_work_end(mode);
    assert_chain(mipmap, options, image, how);
}

/*
 * Tries all the options that fit. Each image is new, so that what a cached mipmap held before
 * cannot pass for the result.
 */
static void check_random(const weir_array_options *options, test_mode mode) {
    static uint64_t seed;
    const bool has_srgb =
        options->format == WEIR_FORMAT_U8 || options->format == WEIR_FORMAT_UNORM8;
    for (uint32_t is_srgb = 0; is_srgb <= has_srgb; is_srgb++) {
        for (uint32_t is_weighted = 0; is_weighted <= (options->num_channels == 4); is_weighted++) {
            uint8_t *image = model_random_image(options, ++seed);
            check_image(options, image,
                        WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = is_weighted, .is_srgb = is_srgb),
                        mode);
            free(image);
        }
    }
}

/* Every uncompressed format, with each number of channels that it can have. */
static void check_formats(weir_array_options options, test_mode mode) {
    for (options.format = WEIR_FORMAT_U8; options.format <= WEIR_FORMAT_UNORM_10_10_10_2;
         options.format++) {
        options.num_channels = options.format == WEIR_FORMAT_UNORM_10_10_10_2 ? 4 : 1;
        for (; options.num_channels <= 4; options.num_channels *= 2)
            check_random(&options, mode);
    }
}

#define RGBA8(w, h, ...)                                                                           \
    WEIR_ARRAY_OPTIONS(.width = (w), .height = (h), .num_channels = 4, __VA_ARGS__)

TEST(every_format_and_rank_matches_the_model) {
    check_formats(*WEIR_ARRAY_OPTIONS(.width = 2999), TEST_EAGER);
    check_formats(*WEIR_ARRAY_OPTIONS(.width = 87, .height = 62), TEST_CAPTURED);
    check_formats(*WEIR_ARRAY_OPTIONS(.width = 27, .height = 14, .depth = 15), TEST_EAGER);
}

TEST(each_layer_and_face_matches_the_model_in_every_format_and_mode) {
    FOR_EACH_MODE (mode) {
        check_formats(*WEIR_ARRAY_OPTIONS(.width = 75, .num_layers = 3), mode);
        check_formats(*WEIR_ARRAY_OPTIONS(.width = 13, .height = 6, .num_layers = 5), mode);
        check_formats(*WEIR_ARRAY_OPTIONS(.width = 11, .height = 11, .is_cubemap = true), mode);
        check_formats(
            *WEIR_ARRAY_OPTIONS(.width = 7, .height = 7, .is_cubemap = true, .num_layers = 2),
            mode);
    }
}

TEST(layers_and_faces_of_many_blocks_match_the_model) {
    check_random(RGBA8(2999, 0, .num_layers = 3), TEST_EAGER);
    check_random(RGBA8(131, 77, .num_layers = 3), TEST_CAPTURED);
    check_random(RGBA8(200, 72, .num_layers = 1), TEST_EAGER);
    check_random(RGBA8(200, 72, .num_layers = 3, .format = WEIR_FORMAT_UNORM8), TEST_EAGER);
    check_random(RGBA8(128, 128, .is_cubemap = true), TEST_CAPTURED);
    check_random(RGBA8(68, 68, .is_cubemap = true, .num_layers = 2), TEST_EAGER);
    check_random(RGBA8(67, 67, .is_cubemap = true, .format = WEIR_FORMAT_F16), TEST_EAGER);
    check_random(RGBA8(3, 2, .num_layers = 2048), TEST_EAGER);
}

TEST(a_gather_mipmap_matches_the_model_in_every_mode) {
    FOR_EACH_MODE (mode)
        check_random(RGBA8(100, 52, .is_gather = true), mode);
}

TEST(an_odd_image_matches_down_to_one_texel_in_every_mode) {
    FOR_EACH_MODE (mode)
        check_random(RGBA8(1000, 333), mode);
}

TEST(images_that_start_even_match_the_model) {
    static const uint32_t sizes[][2] = {{256, 256}, {480, 272}, {200, 136}, {132, 68},
                                        {96, 160},  {4, 2048},  {2048, 8},  {130, 66}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        check_random(RGBA8(sizes[i][0], sizes[i][1]), TEST_EAGER);
}

TEST(thin_small_and_all_odd_shapes_match_the_model) {
    static const uint32_t shapes[][3] = {
        {1},       {2},        {3},       {1025},       {1, 1},       {1, 4095},   {4095, 1},
        {3, 1023}, {255, 127}, {1, 1, 1}, {1, 1, 2047}, {63, 31, 63}, {3, 255, 7}, {32, 32, 32},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        check_random(WEIR_ARRAY_OPTIONS(.width = shapes[i][0], .height = shapes[i][1],
                                        .depth = shapes[i][2], .num_channels = 1),
                     TEST_EAGER);
}

TEST(images_one_to_three_texels_wide_match_the_model) {
    for (uint32_t width = 1; width <= 3; width++)
        check_random(RGBA8(width, 37), TEST_EAGER);
}

TEST(a_large_image_with_large_tiles_matches_the_model) {
    check_random(WEIR_ARRAY_OPTIONS(.width = 1024, .height = 1024, .num_channels = 1), TEST_EAGER);
    check_random(WEIR_ARRAY_OPTIONS(.width = 1031, .height = 1039, .num_channels = 1), TEST_EAGER);
}

/* Each parity of both extents, and of the next level's, which decides the patches at its edges. */
TEST(large_and_even_images_of_the_common_formats_match_the_model) {
    static const weir_format formats[] = {
        WEIR_FORMAT_U8,  WEIR_FORMAT_UNORM16,          WEIR_FORMAT_F16,
        WEIR_FORMAT_F32, WEIR_FORMAT_UNORM_10_10_10_2, WEIR_FORMAT_F32};
    static const uint32_t sizes[][2] = {{515, 519}, {517, 514}, {518, 513},
                                        {516, 518}, {192, 128}, {136, 200}};
    const size_t num_formats = sizeof formats / sizeof *formats;
    for (size_t i = 0; i < num_formats * (sizeof sizes / sizeof *sizes); i++) {
        const uint32_t *size = sizes[i / num_formats];
        const weir_array_options *options =
            WEIR_ARRAY_OPTIONS(.width = size[0], .height = size[1],
                               .format = formats[i % num_formats],
                               .num_channels = (i + 1) % num_formats ? 4 : 1);
        uint8_t *image = model_random_image(options, i);
        for (uint32_t is_srgb = 0; is_srgb <= (options->format == WEIR_FORMAT_U8); is_srgb++)
            check_image(options, image, WEIR_MIPGEN_OPTIONS(.is_srgb = is_srgb), TEST_EAGER);
        free(image);
    }
}

TEST(a_short_chain_stops_at_its_last_level) {
    for (uint32_t levels = 1; levels <= 6; levels++) {
        check_random(RGBA8(128, 64, .num_levels = levels), TEST_CAPTURED);
        check_random(RGBA8(127, 65, .num_levels = levels), TEST_EAGER);
    }
}

TEST(the_largest_integers_do_not_overflow) {
    static const uint32_t sides[] = {255, 259};
    uint8_t *white = random_bytes((size_t)259 * 259 * 16, 0);
    memset(white, 0xff, (size_t)259 * 259 * 16);
    for (weir_format format = WEIR_FORMAT_U8; format <= WEIR_FORMAT_U32; format++)
        for (int i = 0; i < 2; i++)
            check_image(
                RGBA8(sides[i], sides[i], .format = format, .num_levels = 2), white,
                WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true, .is_srgb = format == WEIR_FORMAT_U8),
                TEST_EAGER);
    check_image(RGBA8(255, 255), white, WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true), TEST_EAGER);
    /* Unequal alphas, so that the weights do not cancel. */
    white[3] = 254;
    check_image(RGBA8(64, 64), white,
                WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true, .is_srgb = true), TEST_EAGER);
    free(white);
}

/* 32 bits hold the sums of the smaller image, and not those of the larger. */
TEST(large_odd_images_move_to_wider_sums) {
    for (uint32_t side = 2047; side <= 2051; side += 4) {
        const weir_array_options *options =
            RGBA8(side, side, .format = WEIR_FORMAT_UNORM_10_10_10_2);
        const size_t size = model_level_bytes(options, 0);
        uint8_t *white = memset(random_bytes(size, 0), 0xff, size);
        WEIR_AUTO weir_mipmap *mipmap = new_mipmap(options);
        WEIR_AUTO weir_array *top = new_level(mipmap, 0);
        WEIR_AUTO weir_array *next = new_level(mipmap, 1);
        upload(top, white, size);
        OK(weir_mipmap_generate(t.stream, mipmap, NULL));
        assert_array_holds(next, white, model_level_bytes(options, 1));
        free(white);
    }
}

/* Builds level 1 of a 1D mipmap, and compares it with values worked out by hand. */
static void assert_halves_to(weir_format format, uint32_t num_channels, uint32_t width,
                             const void *texels, const void *expected) {
    const weir_array_options *options =
        WEIR_ARRAY_OPTIONS(.width = width, .format = format, .num_channels = num_channels);
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(options);
    WEIR_AUTO weir_array *top = new_level(mipmap, 0);
    WEIR_AUTO weir_array *next = new_level(mipmap, 1);
    upload(top, texels, model_level_bytes(options, 0));
    OK(weir_mipmap_generate(t.stream, mipmap,
                            WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = num_channels == 4)));
    assert_array_holds(next, expected, model_level_bytes(options, 1));
}

TEST(an_odd_extent_shares_its_middle_texel) {
    assert_halves_to(WEIR_FORMAT_U8, 1, 5, (uint8_t[]){10, 20, 100, 0, 0}, (uint8_t[]){32, 20});
}

TEST(integers_round_to_nearest_with_halves_going_up) {
    assert_halves_to(WEIR_FORMAT_I8, 1, 6, (int8_t[]){-128, -127, -1, 0, 0, 1},
                     (int8_t[]){-127, 0, 1});
    assert_halves_to(WEIR_FORMAT_U32, 1, 2, (uint32_t[]){UINT32_MAX, UINT32_MAX - 3},
                     (uint32_t[]){UINT32_MAX - 1});
}

TEST(floats_keep_their_whole_range) {
    assert_halves_to(WEIR_FORMAT_F32, 1, 6,
                     (float[]){FLT_MAX, FLT_MAX, FLT_TRUE_MIN, 3 * FLT_TRUE_MIN, -INFINITY, 1},
                     (float[]){FLT_MAX, 2 * FLT_TRUE_MIN, -INFINITY});
    assert_halves_to(WEIR_FORMAT_F32, 1, 2, (float[]){INFINITY, -INFINITY},
                     (uint32_t[]){0x7fffffff});
    /* The mean is 1 + 2^-11 + 2^-24 / 3: so near a tie that rounding twice would go down. */
    assert_halves_to(WEIR_FORMAT_F16, 1, 3, (uint16_t[]){0x4200, 0x1600, 0x0001},
                     (uint16_t[]){0x3c01});
}

TEST(transparent_texels_do_not_bleed_their_colour) {
    assert_halves_to(WEIR_FORMAT_U8, 4, 4,
                     (uint8_t[]){255, 0, 0, 255, 0, 255, 0, 0, 10, 20, 30, 0, 30, 40, 50, 0},
                     (uint8_t[]){255, 0, 0, 128, 20, 30, 40, 0});
    assert_halves_to(WEIR_FORMAT_F32, 4, 2, (float[]){1, 2, 3, 1, NAN, INFINITY, 9, 0},
                     (float[]){1, 2, 3, 0.5f});
}

TEST(both_lowest_snorm_codes_mean_minus_one) {
    assert_halves_to(WEIR_FORMAT_SNORM8, 1, 4, (int8_t[]){-128, -128, -128, 126},
                     (int8_t[]){-127, 0});
}

TEST(packed_channels_do_not_carry_into_each_other) {
    assert_halves_to(WEIR_FORMAT_UNORM_10_10_10_2, 4, 2,
                     (uint32_t[]){1023 | 100 << 20 | 3U << 30, 1023 | 400 << 10 | 1U << 30},
                     (uint32_t[]){1023 | 100 << 10 | 75 << 20 | 2U << 30});
}

/* Against the curve itself, and not the model's integers. */
TEST(every_pair_of_srgb_codes_gives_the_nearest_to_their_mean_light) {
    static uint8_t pairs[256][512][4], means[256][256][4];
    for (int y = 0; y < 256; y++)
        for (int x = 0; x < 512; x++)
            memset(pairs[y][x], x % 2 ? x / 2 : y, 4);
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(RGBA8(512, 0, .num_layers = 256));
    WEIR_AUTO weir_array *top = new_level(mipmap, 0);
    WEIR_AUTO weir_array *next = new_level(mipmap, 1);
    upload(top, pairs, sizeof pairs);
    OK(weir_mipmap_generate(t.stream, mipmap, WEIR_MIPGEN_OPTIONS(.is_srgb = true)));
    OK(weir_array_copy_to(t.stream, next, weir_span_host(means, sizeof means), NULL));
    OK(weir_stream_sync(t.stream));

    assert_memory_equal(means[0][255], ((uint8_t[]){188, 188, 188, 128}), 4);
    for (int a = 0; a < 256; a++) {
        for (int b = 0; b < 256; b++) {
            const double light = (model_light(a) + model_light(b)) / 2;
            assert_true(light >= model_light(means[a][b][0] - 0.501));
            assert_true(light <= model_light(means[a][b][0] + 0.501));
            assert_int_equal(means[a][b][3], (a + b + 1) / 2);
        }
    }
}

TEST(srgb_needs_unsigned_bytes) {
    static const weir_format formats[] = {WEIR_FORMAT_I8, WEIR_FORMAT_SNORM8, WEIR_FORMAT_UNORM16,
                                          WEIR_FORMAT_F16, WEIR_FORMAT_UNORM_10_10_10_2};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        WEIR_AUTO weir_mipmap *mipmap = new_mipmap(RGBA8(4, 4, .format = formats[i]));
        INVALID(weir_mipmap_generate(t.stream, mipmap, WEIR_MIPGEN_OPTIONS(.is_srgb = true)),
                "is_srgb", "uint8 or unorm8", weir_format_name(formats[i]));
    }
}

TEST(block_compressed_formats_are_refused) {
    for (weir_format format = WEIR_FORMAT_BC1; format <= WEIR_FORMAT_BC7_SRGB; format++) {
        WEIR_AUTO weir_mipmap *mipmap =
            new_mipmap(WEIR_ARRAY_OPTIONS(.width = 16, .height = 16, .format = format));
        FAILS(WEIR_ERR_UNSUPPORTED, weir_mipmap_generate(t.stream, mipmap, NULL),
              "block-compressed", weir_format_name(format));
    }
}

TEST(alpha_weighting_needs_four_channels) {
    WEIR_AUTO weir_mipmap *mipmap =
        new_mipmap(WEIR_ARRAY_OPTIONS(.width = 4, .num_channels = 2, .label = "flow"));
    INVALID(weir_mipmap_generate(t.stream, mipmap, WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true)),
            "is_alpha_weighted", "has 2", "\"flow\"");
    INVALID(weir_mipmap_generate(t.stream, NULL, NULL), "mipmap", "NULL");
}

TEST(queued_generation_keeps_the_mipmap) {
    const weir_array_options *options = RGBA8(64, 64);
    weir_mipmap *mipmap = new_mipmap(options);
    const uint64_t cached = test_stats().cached_bytes;
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_mipmap_generate(t.stream, mipmap, NULL));
    weir_release(mipmap);
    assert_int_equal(test_stats().cached_bytes, cached);
    test_open(hold);
    OK(weir_stream_sync(t.stream));
    EVENTUALLY(test_stats().cached_bytes > cached);
}

typedef struct racer {
    weir_stream *stream;
    weir_mipmap *mipmap;
    pthread_barrier_t *start;
    weir_status status;
} racer;

static void *record_generation(void *data) {
    racer *self = data;
    pthread_barrier_wait(self->start);
    self->status = weir_mipmap_generate(self->stream, self->mipmap, NULL);
    return NULL;
}

TEST(threads_may_record_the_first_generation_at_once) {
    const weir_array_options *options = RGBA8(100, 60);
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(options);
    WEIR_AUTO weir_array *top = new_level(mipmap, 0);
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, 2);
    pthread_t threads[2];
    racer racers[2];
    for (int i = 0; i < 2; i++) {
        racers[i] = (racer){test_stream(), mipmap, &start};
        OK(weir_capture_begin(racers[i].stream, NULL));
    }
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_generation, &racers[i]), 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&start);

    weir_graph_exec *execs[2];
    for (int i = 0; i < 2; i++) {
        OK(racers[i].status);
        execs[i] = test_end_capture(racers[i].stream);
        weir_release(racers[i].stream);
    }
    for (int i = 0; i < 2; i++) {
        uint8_t *image = model_random_image(options, 100 + (uint64_t)i);
        upload(top, image, model_level_bytes(options, 0));
        OK(weir_graph_launch(t.stream, execs[i]));
        weir_release(execs[i]);
        assert_chain(mipmap, options, image, WEIR_MIPGEN_OPTIONS(.is_srgb = false));
        free(image);
    }
}

TEST_MAIN(CASE(every_format_and_rank_matches_the_model),
          CASE(each_layer_and_face_matches_the_model_in_every_format_and_mode),
          CASE(layers_and_faces_of_many_blocks_match_the_model),
          CASE(a_gather_mipmap_matches_the_model_in_every_mode),
          CASE(an_odd_image_matches_down_to_one_texel_in_every_mode),
          CASE(images_that_start_even_match_the_model),
          CASE(thin_small_and_all_odd_shapes_match_the_model),
          CASE(images_one_to_three_texels_wide_match_the_model),
          CASE(a_large_image_with_large_tiles_matches_the_model),
          CASE(large_and_even_images_of_the_common_formats_match_the_model),
          CASE(a_short_chain_stops_at_its_last_level), CASE(the_largest_integers_do_not_overflow),
          CASE(large_odd_images_move_to_wider_sums), CASE(an_odd_extent_shares_its_middle_texel),
          CASE(integers_round_to_nearest_with_halves_going_up), CASE(floats_keep_their_whole_range),
          CASE(transparent_texels_do_not_bleed_their_colour),
          CASE(both_lowest_snorm_codes_mean_minus_one),
          CASE(packed_channels_do_not_carry_into_each_other),
          CASE(every_pair_of_srgb_codes_gives_the_nearest_to_their_mean_light),
          CASE(srgb_needs_unsigned_bytes), CASE(block_compressed_formats_are_refused),
          CASE(alpha_weighting_needs_four_channels), CASE(queued_generation_keeps_the_mipmap),
          CASE(threads_may_record_the_first_generation_at_once))
