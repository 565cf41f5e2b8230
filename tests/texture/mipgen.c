/* Mip generation, bit for bit against the model. */
#include <float.h>
#include <math.h>
#include <pthread.h>

#include "mip_model.h"

static void assert_chain(weir_mipmap *mipmap, const weir_array_options *options,
                         const uint8_t *image, bool is_alpha_weighted) {
    uint8_t *expected = NULL;
    for (uint32_t i = 0; i < weir_mipmap_count_levels(mipmap); i++) {
        if (i > 0) {
            uint8_t *above = expected;
            expected = model_next_level(options, i - 1, above ? above : image, is_alpha_weighted);
            free(above);
        }
        const size_t size = level_bytes(options, i);
        uint8_t *held = random_bytes(size, 0);
        WEIR_AUTO weir_array *level = new_level(mipmap, i);
        OK(weir_array_copy_to(t.stream, level, weir_span_host(held, size), NULL));
        OK(weir_stream_sync(t.stream));
        if (memcmp(held, expected ? expected : image, size) != 0)
            fail_msg("level %u differs: %u x %u x %u, %u of %s, is_alpha_weighted %d", i,
                     options->width, options->height, options->depth, options->num_channels,
                     weir_format_name(options->format), is_alpha_weighted);
        free(held);
    }
    free(expected);
}

static void check_image(const weir_array_options *options, const void *image,
                        bool is_alpha_weighted, test_mode mode) {
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(options);
    WEIR_AUTO weir_array *top = new_level(mipmap, 0);
    test_work_begin(mode);
    OK(weir_array_copy_from(t.stream, top, weir_span_host(image, level_bytes(options, 0)), NULL));
    OK(weir_mipmap_generate(t.stream, mipmap,
                            WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = is_alpha_weighted)));
    test_work_end(mode);
    assert_chain(mipmap, options, image, is_alpha_weighted);
}

/* Each image is new, so that what a cached mipmap held before cannot pass for the result. */
static void check_random(const weir_array_options *options, test_mode mode) {
    static uint64_t seed;
    for (int is_weighted = 0; is_weighted <= (options->num_channels == 4); is_weighted++) {
        uint8_t *image = model_random_image(options, ++seed);
        check_image(options, image, is_weighted, mode);
        free(image);
    }
}

#define RGBA8(w, h, ...)                                                                           \
    WEIR_ARRAY_OPTIONS(.width = (w), .height = (h), .num_channels = 4, __VA_ARGS__)

TEST(every_format_and_rank_matches_the_model) {
    static const uint32_t shapes[][3] = {{2999}, {87, 62}, {27, 14, 15}};
    for (weir_format format = WEIR_FORMAT_U8; format <= WEIR_FORMAT_F32; format++)
        for (uint32_t channels = 1; channels <= 4; channels *= 2)
            for (int rank = 0; rank < 3; rank++)
                check_random(WEIR_ARRAY_OPTIONS(.width = shapes[rank][0], .height = shapes[rank][1],
                                                .depth = shapes[rank][2], .format = format,
                                                .num_channels = channels),
                             TEST_EAGER);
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

TEST(a_large_image_with_large_tiles_matches_the_model) {
    check_random(WEIR_ARRAY_OPTIONS(.width = 1024, .height = 1024, .num_channels = 1), TEST_EAGER);
    check_random(WEIR_ARRAY_OPTIONS(.width = 1031, .height = 1039, .num_channels = 1), TEST_EAGER);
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
            check_image(RGBA8(sides[i], sides[i], .format = format, .num_levels = 2), white, true,
                        TEST_EAGER);
    free(white);
}

/* Builds level 1 of a 1D mipmap, and compares it with values worked out by hand. */
static void assert_halves_to(weir_format format, uint32_t num_channels, uint32_t width,
                             const void *texels, const void *expected) {
    const weir_array_options *options =
        WEIR_ARRAY_OPTIONS(.width = width, .format = format, .num_channels = num_channels);
    WEIR_AUTO weir_mipmap *mipmap = new_mipmap(options);
    WEIR_AUTO weir_array *top = new_level(mipmap, 0);
    WEIR_AUTO weir_array *next = new_level(mipmap, 1);
    upload(top, texels, level_bytes(options, 0));
    OK(weir_mipmap_generate(t.stream, mipmap,
                            WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = num_channels == 4)));
    assert_array_holds(next, expected, level_bytes(options, 1));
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
        upload(top, image, level_bytes(options, 0));
        OK(weir_graph_launch(t.stream, execs[i]));
        weir_release(execs[i]);
        assert_chain(mipmap, options, image, false);
        free(image);
    }
}

TEST_MAIN(CASE(every_format_and_rank_matches_the_model),
          CASE(an_odd_image_matches_down_to_one_texel_in_every_mode),
          CASE(images_that_start_even_match_the_model),
          CASE(thin_small_and_all_odd_shapes_match_the_model),
          CASE(a_large_image_with_large_tiles_matches_the_model),
          CASE(a_short_chain_stops_at_its_last_level), CASE(the_largest_integers_do_not_overflow),
          CASE(an_odd_extent_shares_its_middle_texel),
          CASE(integers_round_to_nearest_with_halves_going_up), CASE(floats_keep_their_whole_range),
          CASE(transparent_texels_do_not_bleed_their_colour),
          CASE(alpha_weighting_needs_four_channels), CASE(queued_generation_keeps_the_mipmap),
          CASE(threads_may_record_the_first_generation_at_once))
