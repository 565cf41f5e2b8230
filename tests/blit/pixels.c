/* Blits against the model, from every kind of memory and in every mode. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "blit/model.h"

typedef enum place { ORDINARY, PINNED, DEVICE, ARRAYS, NUM_PLACES } place;

static uint64_t seed;

static uint32_t pick(uint32_t count) {
    return test_random(&seed) % count;
}

/* The same image in other memory. A buffer ends with the image, so that ASan sees an overrun. */
static weir_image move(const model_image *m, place where) {
    weir_image image = m->image;
    model_plane p;
    if (where == ORDINARY)
        return image;
    image.span = (weir_span){0};
    for (int i = 0; where == ARRAYS && model_get_plane(&m->image, i, &p); i++) {
        const uint32_t channels = p.row_bytes % 4 ? 2 - p.row_bytes % 2 : 4;
        OK(weir_array_create(t.context,
                             WEIR_ARRAY_OPTIONS(.width = (uint32_t)p.row_bytes / channels,
                                                .height = (uint32_t)p.num_rows,
                                                .num_channels = channels),
                             &image.arrays[i]));
        OK(weir_array_copy_from(
            t.stream, image.arrays[i],
            weir_span_pitched(weir_span_value(m->bytes + p.offset, m->size - p.offset), p.pitch, 0),
            NULL));
    }
    if (where == ARRAYS)
        return image;
    weir_buffer *buffer;
    OK(weir_buffer_create(
        t.context, WEIR_BUFFER_OPTIONS(.size = m->size, .is_pinned = where == PINNED), &buffer));
    OK(weir_copy(t.stream, weir_span_buffer(buffer), weir_span_value(m->bytes, m->size)));
    image.span = weir_span_pitched(weir_span_buffer(buffer), m->image.span.pitch_bytes,
                                   m->image.span.slice_pitch_bytes);
    return image;
}

static void release(const weir_image *image) {
    weir_release(image->span.buffer);
    for (int i = 0; i < 3; i++)
        weir_release(image->arrays[i]);
}

static weir_image random_shape(weir_image_format format) {
    return (weir_image){format,
                        1 + pick(pick(4) ? 45 : 4),
                        1 + pick(pick(4) ? 37 : 4),
                        .matrix = (weir_color_matrix)pick(4),
                        .is_full_range = pick(2),
                        .siting = (weir_chroma_siting)pick(3)};
}

static model_image random_source(weir_image_format format, bool is_for_tensor) {
    weir_image shape = random_shape(format);
    if (pick(2)) {
        shape.region = (weir_rect){pick(shape.width), pick(shape.height)};
        shape.region.width = pick(shape.width - shape.region.x + 1);
        shape.region.height = pick(shape.height - shape.region.y + 1);
    }
    shape.width += is_for_tensor ? shape.width % 2 : 0;
    shape.quarter_turns = is_for_tensor ? 2 * pick(2) : pick(4);
    shape.is_flipped_x = pick(2);
    shape.is_flipped_y = pick(2);
    return model_image_new(shape, 1, pick(3) * (is_for_tensor ? 2 : 1), seed);
}

static weir_blit_options random_options(const weir_image *dst) {
    weir_blit_options options = {sizeof options, (weir_fit)pick(3), (weir_resize_filter)pick(4)};
    const bool is_scaled = dst->format < WEIR_IMAGE_NV12 && pick(2);
    for (int i = 0; i < 3; i++) {
        options.fill[i] = (float)pick(256);
        options.scale[i] = is_scaled ? (float)(1 + pick(100)) / 64 : 0;
        options.offset[i] = is_scaled ? (float)pick(100) - 50 : 0;
    }
    return options;
}

/* Reads `on_device` back into `dst`, and checks that only its rows have changed. */
static void read_result(model_image *dst, const weir_image *on_device, size_t count) {
    uint8_t *before = malloc(dst->size);
    assert_non_null(before);
    memcpy(before, dst->bytes, dst->size);
    test_read(on_device->span.buffer, dst->bytes, dst->size);
    model_check_padding(dst, count, before);
    free(before);
}

/* With `is_for_tensor`, all is as the kernel for tensors wants it. */
static void check_random_batch(bool is_for_tensor, test_mode mode) {
    model_image models[3];
    weir_image sources[3];
    const size_t count = 1 + pick(3);
    weir_image shape =
        random_shape((weir_image_format)(is_for_tensor ? WEIR_IMAGE_RGB_PLANAR + pick(2)
                                                       : pick(WEIR_IMAGE_I420 + 1)));
    shape.type = shape.format < WEIR_IMAGE_NV12 ? (weir_sample_type)pick(4) : WEIR_SAMPLE_U8;
    shape.width *= is_for_tensor ? 4 : 1;
    model_image result = model_image_new(shape, count, pick(3) * (is_for_tensor ? 4 : 1), seed);
    const weir_image dst = move(&result, pick(4) ? DEVICE : PINNED);
    weir_blit_options options = random_options(&dst);
    options.filter = is_for_tensor ? WEIR_RESIZE_BILINEAR : options.filter;
    for (size_t i = 0; i < count; i++) {
        models[i] = random_source(is_for_tensor ? WEIR_IMAGE_NV12
                                                : (weir_image_format)pick(WEIR_IMAGE_YUYV + 1),
                                  is_for_tensor);
        sources[i] = move(&models[i], (place)pick(is_for_tensor ? ARRAYS : NUM_PLACES));
    }
    OK(weir_stream_sync(t.stream));
    test_work_begin(mode);
    OK(weir_blit(t.stream, &dst, sources, count, &options));
    for (size_t i = 0; i < count; i++)
        release(&sources[i]);
    test_work_end(mode);
    read_result(&result, &dst, count);
    for (size_t i = 0; i < count; i++) {
        model_check(&result, i, &models[i], &options);
        free(models[i].bytes);
    }
    free(result.bytes);
    release(&dst);
}

TEST(random_blits_match_the_model) {
    seed = 1;
    for (int i = 0; i < 400; i++)
        check_random_batch(false, i % 4 ? TEST_EAGER : (test_mode)(i / 4 % TEST_NUM_MODES));
}

TEST(random_blits_of_nv12_to_planes_match_the_model) {
    seed = 2;
    for (int i = 0; i < 60; i++)
        check_random_batch(true, (test_mode)(i % TEST_NUM_MODES));
}

TEST(a_large_frame_in_ordinary_memory_is_staged_in_chunks) {
    model_image frame = model_image_new(
        (weir_image){WEIR_IMAGE_I420, 1921, 1081, .matrix = WEIR_MATRIX_BT709, .region = {0, 301}},
        1, 3, 1);
    model_image result = model_image_new((weir_image){WEIR_IMAGE_RGB, 30, 20}, 1, 0, 2);
    const weir_image dst = move(&result, DEVICE);
    weir_image source = frame.image;
    source.matrix = WEIR_MATRIX_BY_SIZE;
    test_hold *hold = test_hold_stream(t.stream);
    OK(weir_blit(t.stream, &dst, &source, 1, NULL));
    test_fill_random(frame.bytes, frame.size, 3);
    test_open(hold);
    read_result(&result, &dst, 1);
    model_check(&result, 0, &frame, &(weir_blit_options){sizeof(weir_blit_options)});
    release(&dst);
    free(frame.bytes);
    free(result.bytes);
}

TEST(a_batch_of_several_chunks_is_staged_whole_in_every_mode) {
    FOR_EACH_MODE (mode) {
        model_image frames[2];
        weir_image sources[2];
        for (int i = 0; i < 2; i++) {
            frames[i] = model_image_new((weir_image){WEIR_IMAGE_NV12, 1000, 501}, 1, 3, 1 + i);
            sources[i] = frames[i].image;
        }
        model_image result = model_image_new((weir_image){WEIR_IMAGE_RGB, 25, 20}, 2, 0, 3);
        const weir_image dst = move(&result, DEVICE);
        OK(weir_stream_sync(t.stream));
        test_work_begin(mode);
        OK(weir_blit(t.stream, &dst, sources, 2, NULL));
        test_work_end(mode);
        read_result(&result, &dst, 2);
        for (size_t i = 0; i < 2; i++) {
            model_check(&result, i, &frames[i], &(weir_blit_options){sizeof(weir_blit_options)});
            free(frames[i].bytes);
        }
        release(&dst);
        free(result.bytes);
    }
}

/* Only every third or fifth row is staged then. */
TEST(ordinary_memory_that_shrinks_by_an_odd_factor_matches_the_model) {
    seed = 4;
    for (uint32_t i = 0; i < 132; i++) {
        const uint32_t factor = 3 + 2 * pick(2), rows = 1 + pick(6), top = pick(4);
        const weir_image shape = {(weir_image_format)(i % 11), 1 + pick(40),
                                  top + factor * rows + pick(2),
                                  .region = {0, top, 0, factor * rows}, .quarter_turns = pick(4)};
        model_image frame = model_image_new(shape, 1, pick(2), i);
        model_image result =
            model_image_new((weir_image){WEIR_IMAGE_RGB_PLANAR, shape.quarter_turns % 2 ? rows : 8,
                                         shape.quarter_turns % 2 ? 8 : rows},
                            1, 0, i);
        const weir_image dst = move(&result, DEVICE);
        const weir_blit_options *options = WEIR_BLIT_OPTIONS(.filter = (weir_resize_filter)(i % 3));
        OK(weir_blit(t.stream, &dst, &frame.image, 1, options));
        read_result(&result, &dst, 1);
        model_check(&result, 0, &frame, options);
        release(&dst);
        free(frame.bytes);
        free(result.bytes);
    }
}

TEST(packed_planes_need_no_offsets_and_nv12_survives_a_blit_unchanged) {
    for (weir_image_format format = WEIR_IMAGE_NV12; format <= WEIR_IMAGE_I420; format++) {
        enum { SIZE = 7 * 5 + 2 * 4 * 3 };
        uint8_t frame[SIZE], copies[2][SIZE];
        test_fill_random(frame, SIZE, 1);
        WEIR_AUTO weir_buffer *out = test_buffer(sizeof copies);
        const weir_image source = {format, 7, 5, .span = weir_span_value(frame, SIZE)};
        OK(weir_blit(t.stream, &(weir_image){format, 7, 5, .span = weir_span_buffer(out)},
                     (weir_image[]){source, source}, 2, NULL));
        test_read(out, copies, sizeof copies);
        assert_memory_equal(copies[0], frame, SIZE);
        assert_memory_equal(copies[1], frame, SIZE);
    }
}

TEST(a_quarter_turn_is_clockwise) {
    char turned[7] = "";
    WEIR_AUTO weir_buffer *out = test_buffer(6);
    OK(weir_blit(t.stream, &(weir_image){WEIR_IMAGE_GREY, 2, 3, .span = weir_span_buffer(out)},
                 &(weir_image){WEIR_IMAGE_GREY, 3, 2, .span = weir_span_host("abcdef", 6),
                               .quarter_turns = 1},
                 1, NULL));
    test_read(out, turned, 6);
    assert_string_equal(turned, "daebfc");
}

/* The boxes are written inside the graph, as a detector's are. */
TEST(boxes_from_the_device_choose_regions_and_read_nothing_outside) {
    const weir_blit_box boxes[] = {{1, 2.4f, 3.5f, 17.6f, 9}, {0, -1e30f, -4, INFINITY, 1e9f},
                                   {0, 5, 5, 6, 6},           {2, 0, 0, 9, 9},
                                   {-1, 0, 0, 9, 9},          {NAN, 0, 0, 9, 9},
                                   {0, NAN, 0, 9, 9},         {0, 9, 0, 3, 9},
                                   {1, 40, 0, 50, 9}};
    const weir_rect regions[] = {{2, 4, 16, 5}, {4, 2, 20, 11}, {5, 5, 1, 1}};
    enum { COUNT = sizeof boxes / sizeof *boxes };
    for (int round = 0; round < 4; round++) {
        model_image frames[] = {
            model_image_new((weir_image){WEIR_IMAGE_NV12, 30, 21, .region = {4, 2, 20, 11}}, 1, 0,
                            1),
            model_image_new((weir_image){WEIR_IMAGE_NV12, 40, 12}, 1, 0, 2)};
        model_image result = model_image_new(
            (weir_image){round % 2 ? WEIR_IMAGE_BGR : WEIR_IMAGE_RGB_PLANAR, 12, 10}, COUNT, 0, 3);
        const weir_image dst = move(&result, DEVICE);
        const weir_image sources[] = {move(&frames[0], round < 2 ? DEVICE : ORDINARY),
                                      move(&frames[1], DEVICE)};
        weir_blit_options options = {sizeof options, WEIR_FIT_LETTERBOX, .fill = {1, 2, 3},
                                     .num_boxes = COUNT};
        test_work_begin(TEST_CAPTURED);
        OK(weir_buffer_alloc(t.stream, WEIR_BUFFER_OPTIONS(.size = sizeof boxes), &options.boxes));
        OK(weir_copy(t.stream, weir_span_buffer(options.boxes),
                     weir_span_host(boxes, sizeof boxes)));
        OK(weir_blit(t.stream, &dst, sources, 2, &options));
        weir_clear(&options.boxes);
        test_work_end(TEST_CAPTURED);
        read_result(&result, &dst, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            model_image part = frames[i == 0];
            part.image.region = regions[i % 3];
            model_check(&result, i, i < 3 ? &part : NULL, &options);
        }
        for (int i = 0; i < 2; i++) {
            release(&sources[i]);
            free(frames[i].bytes);
        }
        release(&dst);
        free(result.bytes);
    }
}

TEST(staged_sources_keep_the_shape_of_a_bound_destination) {
    const uint8_t greys[] = {1, 2, 3};
    WEIR_AUTO weir_buffer *first = test_buffer(4), *second = test_buffer_of("abcd", 4);
    WEIR_AUTO weir_node *node = NULL;
    weir_image dst = {WEIR_IMAGE_GREY, 1, 1, .span = weir_span_buffer(first)};
    test_work_begin(TEST_CAPTURED);
    OK(weir_blit(t.stream, &dst,
                 &(weir_image){WEIR_IMAGE_GREY, 1, 3, .span = weir_span_host(greys, 3)}, 1, NULL));
    OK(weir_stream_get_last_node(t.stream, &node));
    WEIR_AUTO weir_graph_exec *exec = test_end_capture(t.stream);
    dst.span = weir_span_buffer(second);
    OK(weir_graph_launch_with(t.stream, exec, WEIR_BINDINGS(weir_bind_blit_dst(node, &dst))));
    assert_int_equal(test_read_u32(second) & 255, 2);
    dst.height = 3;
    INVALID(weir_graph_launch_with(t.stream, exec, WEIR_BINDINGS(weir_bind_blit_dst(node, &dst))),
            "one size");
}

static void count_end(void *count) {
    ++*(_Atomic int *)count;
}

TEST(one_graph_takes_images_of_any_size_and_memory) {
    enum { LAUNCHES = 12 };
    static _Atomic int num_ends;
    model_image frames[LAUNCHES], results[LAUNCHES];
    weir_image targets[LAUNCHES];
    const weir_blit_options *options =
        WEIR_BLIT_OPTIONS(.fit = WEIR_FIT_LETTERBOX, .fill = {9, 8, 7});
    test_use_driver(test_count_instantiations, NULL);
    WEIR_AUTO weir_buffer *unused = test_buffer(6);
    WEIR_AUTO weir_node *node = NULL;
    test_work_begin(TEST_CAPTURED);
    OK(weir_blit(t.stream, &(weir_image){.width = 1, .height = 1, .span = weir_span_buffer(unused)},
                 (weir_image[2]){{0}}, 2, options));
    OK(weir_stream_get_last_node(t.stream, &node));
    WEIR_AUTO weir_graph_exec *exec = test_end_capture(t.stream);
    OK(weir_graph_launch(t.stream, exec));
    OK(weir_stream_sync(t.stream));
    seed = 3;
    test_num_instantiations = num_ends = 0;
    for (size_t i = 0; i < LAUNCHES; i++) {
        frames[i] = random_source(i % 2 ? WEIR_IMAGE_NV12 : WEIR_IMAGE_YUYV, true);
        results[i] = model_image_new(
            (weir_image){WEIR_IMAGE_RGB_PLANAR, 4 + 4 * pick(40), 1 + pick(20)}, 2, 0, i);
        targets[i] = move(&results[i], DEVICE);
        weir_image source = move(&frames[i], (place)(PINNED + i % 3));
        if (source.span.buffer)
            source.span = weir_span_owned(source.span, count_end, &num_ends);
        OK(weir_graph_launch_with(t.stream, exec,
                                  WEIR_BINDINGS(weir_bind_blit_src(node, 1, &source),
                                                weir_bind_blit_dst(node, &targets[i]))));
        release(&source);
    }
    INVALID(weir_graph_launch_with(t.stream, exec,
                                   WEIR_BINDINGS(weir_bind_blit_src(node, 0, &frames[0].image))),
            "ordinary memory");
    INVALID(weir_graph_launch_with(t.stream, exec,
                                   WEIR_BINDINGS(weir_bind_blit_src(node, 2, &targets[0]))),
            "number of sources");
    INVALID(weir_graph_launch_with(t.stream, exec,
                                   WEIR_BINDINGS(weir_bind_blit_src(node, 0, &targets[0]),
                                                 weir_bind_blit_dst(node, &targets[0]))),
            "dst and sources[0] overlap");
    for (size_t i = 0; i < LAUNCHES; i++) {
        read_result(&results[i], &targets[i], 2);
        model_check(&results[i], 0, NULL, options);
        model_check(&results[i], 1, &frames[i], options);
        release(&targets[i]);
        free(frames[i].bytes);
        free(results[i].bytes);
    }
    assert_int_equal(test_num_instantiations, 0);
    EVENTUALLY(num_ends == LAUNCHES / 3 * 2);
}

TEST_MAIN(CASE(random_blits_match_the_model), CASE(random_blits_of_nv12_to_planes_match_the_model),
          CASE(a_large_frame_in_ordinary_memory_is_staged_in_chunks),
          CASE(a_batch_of_several_chunks_is_staged_whole_in_every_mode),
          CASE(ordinary_memory_that_shrinks_by_an_odd_factor_matches_the_model),
          CASE(packed_planes_need_no_offsets_and_nv12_survives_a_blit_unchanged),
          CASE(a_quarter_turn_is_clockwise),
          CASE(boxes_from_the_device_choose_regions_and_read_nothing_outside),
          CASE(staged_sources_keep_the_shape_of_a_bound_destination),
          CASE(one_graph_takes_images_of_any_size_and_memory))
