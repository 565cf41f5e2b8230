/* Where a blit puts an image, and what it refuses. */
#include <math.h>
#include <string.h>

#include "support/support.h"

static weir_blit_mapping map(weir_image dst, weir_image source, weir_fit fit) {
    weir_blit_mapping mapping = WEIR_OPTIONS_INIT(weir_blit_mapping);
    OK(weir_blit_get_mapping(&dst, &source, WEIR_BLIT_OPTIONS(.fit = fit), &mapping));
    return mapping;
}

static void expect_rect(weir_rect got, weir_rect wanted) {
    assert_memory_equal(&got, &wanted, sizeof got);
}

static void expect_point(float matrix[2][3], float x, float y, float wanted_x, float wanted_y) {
    assert_true(fabsf(matrix[0][0] * x + matrix[0][1] * y + matrix[0][2] - wanted_x) < 0.01f);
    assert_true(fabsf(matrix[1][0] * x + matrix[1][1] * y + matrix[1][2] - wanted_y) < 0.01f);
}

TEST(a_letterbox_and_a_crop_are_centred) {
    const weir_image square = {.width = 640, .height = 640};
    weir_image frame = {.width = 1920, .height = 1080};
    weir_blit_mapping m = map(square, frame, WEIR_FIT_LETTERBOX);
    expect_rect(m.from, (weir_rect){0, 0, 1920, 1080});
    expect_rect(m.to, (weir_rect){0, 140, 640, 360});
    expect_point(m.to_source, 100, 150, 300, 30);
    expect_point(m.to_dst, 1920, 1080, 640, 500);
    m = map(square, frame, WEIR_FIT_CROP);
    expect_rect(m.from, (weir_rect){420, 0, 1080, 1080});
    expect_rect(m.to, (weir_rect){0, 0, 640, 640});
    expect_point(m.to_source, 320, 640, 960, 1080);

    frame.region = (weir_rect){100, 200, 300, 150};
    frame.quarter_turns = 1;
    m = map(square, frame, WEIR_FIT_LETTERBOX);
    expect_rect(m.to, (weir_rect){160, 0, 320, 640});
    expect_point(m.to_dst, 100, 200, 480, 0);
    expect_point(m.to_source, 160, 640, 400, 350);
    frame.is_flipped_x = true;
    m = map(square, frame, WEIR_FIT_STRETCH);
    expect_point(m.to_source, 640, 0, 100, 350);
}

TEST(extreme_shapes_keep_a_pixel_and_chroma_stays_whole) {
    const weir_image thin = {.width = 32768, .height = 1}, huge = {.width = 32768, .height = 32768};
    expect_rect(map((weir_image){.width = 9, .height = 9}, thin, WEIR_FIT_LETTERBOX).to,
                (weir_rect){0, 4, 9, 1});
    expect_rect(map(thin, huge, WEIR_FIT_CROP).from, (weir_rect){0, 16383, 32768, 1});
    expect_rect(map(huge, (weir_image){.width = 32768, .height = 32767}, WEIR_FIT_LETTERBOX).to,
                (weir_rect){0, 0, 32768, 32767});
    expect_rect(map((weir_image){WEIR_IMAGE_NV12, 10, 11}, (weir_image){.width = 20, .height = 9},
                    WEIR_FIT_LETTERBOX)
                    .to,
                (weir_rect){0, 2, 10, 4});
}

static weir_image good_dst, good_source;

#define REFUSES(change, ...)                                                                       \
    do {                                                                                           \
        weir_image dst = good_dst, sources[2] = {good_source, good_source};                        \
        weir_blit_options options = WEIR_OPTIONS_INIT(weir_blit_options);                          \
        change;                                                                                    \
        INVALID(weir_blit(t.stream, &dst, sources, 2, &options), __VA_ARGS__);                     \
    } while (0)

static void never(void *data) {
    (void)data;
    fail_msg("a call that failed told an owner");
}

static void check_shapes(void) {
    REFUSES(sources[1].format = (weir_image_format)11, "sources[1].format is 11");
    REFUSES(sources[0].width = 0, "sources[0].width is 0");
    REFUSES(dst.height = 32769, "dst.height", "32768");
    REFUSES(sources[0].region.x = 8, "region has x 8");
    REFUSES((sources[0].region = (weir_rect){0, 1, 0, UINT32_MAX}), "region has y 1");
    REFUSES(sources[0].quarter_turns = 4, "quarter_turns");
    REFUSES(sources[0].type = WEIR_SAMPLE_F16, "sources[0].type");
    REFUSES(sources[0].reserved[3] = 1, "reserved");
    REFUSES(dst.format = WEIR_IMAGE_YUYV; dst.type = WEIR_SAMPLE_U8, "only a source");
    REFUSES(dst.region.x = 1, "dst.region");
    REFUSES(dst.is_flipped_y = true, "dst is turned");
    REFUSES(options.fit = (weir_fit)3, "fit is 3");
    REFUSES(options.filter = (weir_resize_filter)-1, "filter is -1");
    REFUSES(options.fill[1] = NAN, "fill[1]");
    REFUSES(options.scale[2] = INFINITY, "scale[2]");
    REFUSES(dst.format = WEIR_IMAGE_NV12; dst.type = WEIR_SAMPLE_U8;
            options.offset[0] = 1, "offset is set");
}

static void check_memory(weir_buffer *boxes, weir_array *array) {
    static char host[1000];
    REFUSES(sources[1].span.size--, "sources[1].span has 47 bytes", "NV12", "needs 48");
    REFUSES(dst.span.size--, "dst.span has 191 bytes", "need 192");
    REFUSES(sources[0].span.pitch_bytes = 7, "span.pitch_bytes is 7", "8 bytes");
    REFUSES(sources[0].span.pitch_bytes = (uint64_t)-8, "span.pitch_bytes is -8");
    REFUSES(sources[0].plane_pitches[0] = 9, "needs 49");
    REFUSES(sources[0].plane_offsets[0] = (uint64_t)-1, "plane_offsets[0] is -1");
    REFUSES(sources[0].span.offset_bytes = 1, "sources[0].span", "past its memory");
    REFUSES(sources[0].span = weir_span_unbound(48), "unbound");
    REFUSES(dst.plane_offsets[1] = 40, "planes 1 and 2 overlap");
    REFUSES(dst.plane_pitches[0] = 9, "plane_pitches[0] is 9", "multiple of 2");
    REFUSES(dst.span.slice_pitch_bytes = 94, "slice_pitch_bytes is 94");
    REFUSES(dst.span.slice_pitch_bytes = UINT64_C(1) << 63, "slice_pitch_bytes");
    REFUSES(dst.width = 2; dst.span = weir_span_slice(dst.span, 1, 190), "no multiple of 2");
    REFUSES(dst.span = weir_span_host(host, sizeof host), "ordinary memory");
    REFUSES(sources[0].span = weir_span_owned(sources[0].span, never, NULL);
            sources[1].span = dst.span, "dst and sources[1] overlap");
    REFUSES(sources[0].arrays[0] = array, "both a span and arrays");
    REFUSES(sources[0].span = (weir_span){0}; sources[0].arrays[0] = array, "arrays[0] has 3 rows");
    REFUSES((sources[0] = (weir_image){WEIR_IMAGE_NV12, 8, 2, .arrays = {array}}),
            "arrays[1] is NULL");
    REFUSES(options.num_boxes = 1, "boxes is NULL");
    REFUSES(options.boxes = boxes, "num_boxes is 0");
    REFUSES(options.boxes = boxes; options.num_boxes = 3, "boxes has 48 bytes", "needs 60");
    REFUSES(options.boxes = dst.span.buffer; options.num_boxes = 1, "dst and boxes overlap");
}

TEST(what_does_not_fit_is_refused_by_name) {
    WEIR_AUTO weir_buffer *frame = test_buffer(48), *tensor = test_buffer(192);
    WEIR_AUTO weir_array *array = NULL;
    OK(weir_array_create(t.context, WEIR_ARRAY_OPTIONS(.width = 8, .height = 3, .num_channels = 1),
                         &array));
    good_dst = (weir_image){WEIR_IMAGE_RGB_PLANAR, 4, 4, WEIR_SAMPLE_F16, weir_span_buffer(tensor)};
    good_source = (weir_image){WEIR_IMAGE_NV12, 8, 4, .span = weir_span_buffer(frame)};
    check_shapes();
    check_memory(frame, array);
    INVALID(weir_blit(t.stream, &good_dst, &good_source, 65, NULL), "num_sources is 65", "64");
    OK(weir_blit(t.stream, &good_dst, (weir_image[]){good_source, good_source}, 2, NULL));
}

TEST(a_full_stream_refuses_all_of_a_staged_blit_or_none) {
    uint8_t greys[WEIR_MAX_BLIT_SOURCES], copies[WEIR_MAX_BLIT_SOURCES];
    weir_image sources[WEIR_MAX_BLIT_SOURCES];
    WEIR_AUTO weir_stream *stream = NULL;
    WEIR_AUTO weir_buffer *out = test_buffer(sizeof copies);
    const weir_image dst = {WEIR_IMAGE_GREY, 1, 1, .span = weir_span_buffer(out)};
    test_fill_random(greys, sizeof greys, 1);
    for (size_t i = 0; i < WEIR_MAX_BLIT_SOURCES; i++)
        sources[i] = (weir_image){WEIR_IMAGE_GREY, 1, 1, .span = weir_span_host(&greys[i], 1)};
    OK(weir_stream_create(t.context, WEIR_STREAM_OPTIONS(.max_pending = 2), &stream));
    test_hold *hold = test_hold_stream(stream);
    OK(weir_blit(stream, &dst, sources, WEIR_MAX_BLIT_SOURCES, NULL));
    FAILS(WEIR_ERR_BUSY, weir_blit(stream, &dst, sources + 1, 9, NULL), "max_pending");
    test_open(hold);
    OK(weir_stream_sync(stream));
    test_read(out, copies, sizeof copies);
    assert_memory_equal(copies, greys, sizeof greys);
}

static weir_image grey_pixel(weir_span span) {
    return (weir_image){WEIR_IMAGE_GREY, 1, 1, .span = span};
}

/* Blits 1 from a buffer and 2 from ordinary memory, and releases that buffer and the batch. */
static void blit_and_release(weir_buffer *source, weir_buffer *batch, uint8_t got[2]) {
    static uint8_t two = 2;
    const weir_image dst = grey_pixel(weir_span_buffer(batch));
    const weir_image sources[] = {grey_pixel(weir_span_buffer(source)),
                                  grey_pixel(weir_span_host(&two, 1))};
    OK(weir_blit(t.stream, &dst, sources, 2, NULL));
    OK(weir_copy(t.stream, weir_span_host(got, 2), weir_span_buffer(batch)));
    weir_release(source);
    weir_release(batch);
}

TEST(a_blit_keeps_what_is_released_before_it_runs) {
    FOR_EACH_MODE (mode) {
        uint8_t got[2] = {0};
        weir_buffer *source = test_buffer_of(&(uint8_t){1}, 1), *batch = test_buffer(2);
        test_hold *hold = mode == TEST_EAGER ? test_hold_stream(t.stream) : NULL;
        test_work_begin(mode);
        blit_and_release(source, batch, got);
        if (hold)
            test_open(hold);
        test_work_end(mode);
        assert_memory_equal(got, "\1\2", 2);
    }
}

static weir_status fail_to_find(void *data) {
    (void)data;
    return WEIR_ERR_NOT_FOUND;
}

TEST(a_failed_step_skips_a_blit_and_the_next_request_runs) {
    uint8_t got[2] = {0};
    WEIR_AUTO weir_buffer *source = test_buffer_of(&(uint8_t){1}, 1);
    WEIR_AUTO weir_buffer *batch = test_buffer_of("\7\7", 2);
    OK(weir_host_step(t.stream, WEIR_STEP_OPTIONS(.run = fail_to_find)));
    blit_and_release(weir_retain(source), weir_retain(batch), got);
    assert_int_equal(weir_stream_sync(t.stream), WEIR_ERR_NOT_FOUND);
    test_read(batch, got, 2);
    assert_memory_equal(got, "\7\7", 2);
    blit_and_release(weir_retain(source), weir_retain(batch), got);
    OK(weir_stream_sync(t.stream));
    assert_memory_equal(got, "\1\2", 2);
}

TEST_MAIN(CASE(a_letterbox_and_a_crop_are_centred),
          CASE(extreme_shapes_keep_a_pixel_and_chroma_stays_whole),
          CASE(what_does_not_fit_is_refused_by_name),
          CASE(a_full_stream_refuses_all_of_a_staged_blit_or_none),
          CASE(a_blit_keeps_what_is_released_before_it_runs),
          CASE(a_failed_step_skips_a_blit_and_the_next_request_runs))
