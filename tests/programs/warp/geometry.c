/* The warp library, against what the geometry says. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pictures.h"
#include "warp.h"

static weir_span span_of(const image *of) {
    return weir_span_host(of->pixels, image_bytes(of->width, of->height));
}

static image warped(const image *source, warp_request request) {
    WEIR_AUTO weir_kernel *kernel = NULL;
    warp_graph graph;
    warp_plan plan = warp_make_plan(&request, source->width, source->height);
    image result = picture_noise(plan.map.width, plan.map.height, 99);
    OK(warp_load_kernel(t.context, &kernel));
    OK(warp_capture(t.stream, kernel, &plan, &graph));
    OK(warp_launch(t.stream, &graph, span_of(source), span_of(&result)));
    warp_clear(&graph);
    OK(weir_stream_sync(t.stream));
    return result;
}

static double tent(uint32_t from, uint32_t from_size, uint32_t to, uint32_t to_size) {
    double shrink = (double)from_size / to_size;
    return fmax(0, 1 - fabs(from + 0.5 - (to + 0.5) * shrink) / fmax(shrink, 1));
}

/* The filter's definition, in doubles and without mip levels. */
static image resized_slowly(const image *source, uint32_t width, uint32_t height) {
    image result = picture_noise(width, height, 1);
    for (uint32_t y = 0; y < result.height; y++)
        for (uint32_t x = 0; x < result.width; x++) {
            double sum[4] = {0}, total = 0;
            for (uint32_t j = 0; j < source->height; j++) {
                double row_weight = tent(j, source->height, y, height);
                for (uint32_t i = 0; row_weight > 0 && i < source->width; i++) {
                    const uint8_t *pixel = pixel_at(source, i, j);
                    double weight = row_weight * tent(i, source->width, x, width);
                    for (int c = 0; c < 4; c++)
                        sum[c] += weight * (pixel[3] + 1e-9) * (c < 3 ? pixel[c] : 1);
                    total += weight;
                }
            }
            for (int c = 0; c < 4; c++)
                pixel_at(&result, x, y)[c] = (uint8_t)lround(sum[c] / (c < 3 ? sum[3] : total));
        }
    return result;
}

TEST(right_angles_keep_every_byte) {
    PICTURE source = picture_noise(67, 38, 1);
    memcpy(pixel_at(&source, 5, 5), RGBA(10, 200, 30, 0), 4);
    for (int first = -720; first <= 360; first += 1080) {
        PICTURE want = picture_noise(67, 38, 1);
        memcpy(want.pixels, source.pixels, image_bytes(67, 38));
        for (int angle = first; angle < first + 360; angle += 90) {
            PICTURE got = warped(&source, (warp_request){.rotate = angle});
            assert_pictures_near(&got, &want, 0);
            image next = picture_turned(&want);
            image_free(&want);
            want = next;
        }
    }
}

TEST(an_image_too_wide_for_a_mipmap_turns_exactly) {
    weir_device_info info = WEIR_OPTIONS_INIT(weir_device_info);
    OK(weir_context_get_info(t.context, &info));
    PICTURE source = picture_noise(info.max_array_2d[0], 2, 1);
    PICTURE want = picture_turned(&source);
    PICTURE got = warped(&source, (warp_request){.rotate = 90});
    assert_pictures_near(&got, &want, 0);
}

TEST(a_resize_is_an_alpha_weighted_tent) {
    /* The last column is the tolerance, which is wider where a mip level stands in. */
    static const uint32_t cases[][3] = {{100, 60, 1},  {77, 41, 1}, {3, 120, 1}, {260, 2, 1},
                                        {230, 140, 1}, {20, 13, 4}, {7, 3, 4},   {1, 1, 2}};
    PICTURE source = picture_noise(201, 123, 2);
    for (size_t i = 0; i < image_bytes(201, 123); i += 4)
        source.pixels[i + 3] |= 16;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        PICTURE want = resized_slowly(&source, cases[i][0], cases[i][1]);
        PICTURE got = warped(&source, (warp_request){cases[i][0], cases[i][1]});
        assert_pictures_near(&got, &want, (int)cases[i][2]);
    }
}

TEST(a_blit_turns_and_resizes_an_opaque_image_as_the_kernel_does) {
    static const uint32_t sizes[][2] = {{0, 0},   {100, 60}, {77, 41},
                                        {3, 120}, {260, 2},  {230, 240}};
    PICTURE source = picture_noise(201, 123, 2);
    for (size_t i = 0; i < image_bytes(201, 123); i += 4)
        source.pixels[i + 3] = 255;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (int angle = -90; angle <= 180; angle += 90) {
            warp_request request = {sizes[i][0], sizes[i][1], angle};
            PICTURE want = warped(&source, request);
            request.is_opaque = true;
            assert_true(warp_make_plan(&request, 201, 123).is_one_blit);
            PICTURE got = warped(&source, request);
            assert_pictures_near(&got, &want, request.width ? 1 : 0);
        }
}

TEST(shrinking_one_axis_blurs_only_that_axis) {
    PICTURE source = picture_flat(999, 8, RGBA(0, 0, 0, 255));
    for (uint32_t y = 0; y < source.height; y++)
        for (uint32_t x = 0; x < source.width; x++) {
            pixel_at(&source, x, y)[0] = x % 2 * 254;
            pixel_at(&source, x, y)[1] = y % 2 * 254;
        }
    PICTURE got = warped(&source, (warp_request){23, 8});
    for (uint32_t y = 0; y < got.height; y++)
        for (uint32_t x = 0; x < got.width; x++)
            assert_pixel_near(pixel_at(&got, x, y), RGBA(127, y % 2 * 254, 0, 255), 2);
}

TEST(hidden_colour_does_not_bleed) {
    static const warp_request requests[] = {
        {50, 50}, {5, 5}, {300, 200}, {.rotate = 31}, {40, 30, .is_view = true, .fov = 80}};
    PICTURE source = picture_flat(128, 128, RGBA(0, 255, 0, 0));
    for (uint32_t y = 0; y < source.height; y++)
        for (uint32_t x = 0; x < source.width; x++)
            if ((x + y) % 3 == 0)
                memcpy(pixel_at(&source, x, y), RGBA(200, 0, 0, 255), 4);
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++) {
        PICTURE got = warped(&source, requests[i]);
        size_t num_visible = 0;
        for (uint32_t y = 0; y < got.height; y++)
            for (uint32_t x = 0; x < got.width; x++) {
                const uint8_t *pixel = pixel_at(&got, x, y);
                if (pixel[3])
                    assert_pixel_near(pixel, RGBA(200, 0, 0, pixel[3]), 0);
                num_visible += pixel[3] > 0;
            }
        assert_true(num_visible > got.width * got.height / 2);
    }
}

/* Red and green are the position, so each output pixel shows where it came from. */
static image ramps(uint32_t width, uint32_t height) {
    image made = picture_noise(width, height, 1);
    for (uint32_t y = 0; y < made.height; y++)
        for (uint32_t x = 0; x < made.width; x++)
            memcpy(pixel_at(&made, x, y), RGBA(x, y, 0, 255), 4);
    return made;
}

TEST(any_angle_turns_clockwise_with_a_transparent_outside) {
    static const uint32_t sizes[][2] = {{256, 200}, {100, 40}, {30, 24}, {400, 400}};
    PICTURE source = ramps(256, 200);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        PICTURE got = warped(&source, (warp_request){sizes[i][0], sizes[i][1], .rotate = 30});
        double margin = 1.5 * fmax(256.0 / got.width, 200.0 / got.height);
        for (uint32_t y = 0; y < got.height; y++)
            for (uint32_t x = 0; x < got.width; x++) {
                double dx = (x + 0.5) * 256 / got.width - 128,
                       dy = (y + 0.5) * 200 / got.height - 100;
                double u = dx * sqrt(0.75) + dy * 0.5, v = dy * sqrt(0.75) - dx * 0.5;
                double depth = fmin(128 - fabs(u), 100 - fabs(v));
                if (depth > margin)
                    assert_pixel_near(pixel_at(&got, x, y), RGBA(u + 128, v + 100, 0, 255), 1);
                if (depth < -margin)
                    assert_pixel_near(pixel_at(&got, x, y), RGBA(0, 0, 0, 0), 0);
            }
    }
}

TEST(a_view_looks_right_and_up_with_square_pixels) {
    PICTURE source = ramps(241, 121); /* A texel is 1.5 degrees. */
    PICTURE level = warped(&source, (warp_request){101, 51, 0, true, 60, 0, 90});
    assert_pixel_near(pixel_at(&level, 50, 25), RGBA(160, 60, 0, 255), 0);
    assert_pixel_near(pixel_at(&level, 0, 25), RGBA(130, 60, 0, 255), 0);
    assert_pixel_near(pixel_at(&level, 50 + 25, 25), RGBA(160 + 18, 60, 0, 255), 0);
    assert_pixel_near(pixel_at(&level, 50, 0), RGBA(160, 60 - 18, 0, 255), 0);

    PICTURE raised = warped(&source, (warp_request){101, 51, 0, true, -90, 45, 90});
    assert_pixel_near(pixel_at(&raised, 50, 25), RGBA(60, 30, 0, 255), 0);
    PICTURE want = picture_turned(&raised);
    PICTURE turned = warped(&source, (warp_request){51, 101, 90, true, -90, 45, 90});
    assert_pictures_near(&turned, &want, 1);
}

TEST(a_view_has_no_step_at_the_back) {
    PICTURE source = ramps(241, 121); /* Red falls from 240 to 0 across the join. */
    for (int yaw = -180; yaw <= 180; yaw += 360) {
        PICTURE got = warped(&source, (warp_request){301, 1, 0, true, yaw, 0, 6});
        assert_pixel_near(pixel_at(&got, 150, 0), RGBA(120, 60, 0, 255), 1);
        for (uint32_t x = 1; x < got.width; x++)
            assert_pixel_near(pixel_at(&got, x, 0), pixel_at(&got, x - 1, 0), 5);
    }
}

TEST(a_view_does_not_alias_even_at_a_pole) {
    /* Red has stripes along the meridians, and green along the parallels. */
    PICTURE source = picture_flat(1200, 600, RGBA(0, 0, 0, 255));
    for (uint32_t y = 0; y < source.height; y++)
        for (uint32_t x = 0; x < source.width; x++)
            memcpy(pixel_at(&source, x, y), RGBA(x % 3 ? 0 : 255, y % 3 ? 0 : 255, 0, 255), 4);
    for (int pitch = -90; pitch <= 90; pitch += 45)
        for (uint32_t side = 11; side < 60; side *= 2) {
            PICTURE want = picture_flat(side, side, RGBA(85, 85, 0, 255));
            PICTURE got = warped(&source, (warp_request){side, side, 0, true, 170, pitch, 70});
            for (size_t i = 1; abs(pitch) == 90 && i < image_bytes(side, side); i += 4)
                got.pixels[i] = 85; /* The rings end at the pole, so their mean differs there. */
            assert_pictures_near(&got, &want, 6);
        }

    /* Here the view is finer than the rows, but the columns still crowd together. */
    PICTURE near = warped(&source, (warp_request){41, 41, 0, true, 0, 90, 6});
    for (uint32_t y = 0; y < near.height; y++)
        for (uint32_t x = 0; x < near.width; x++)
            assert_in_range(pixel_at(&near, x, y)[0], 85 - 3, 85 + 3);
}

/* As v360 samples it: bilinear, with the outermost pixels on the poles and the 180th meridian. */
TEST(a_view_finer_than_its_panorama_is_bilinear) {
    PICTURE source = picture_noise(120, 60, 1);
    for (size_t i = 3; i < image_bytes(120, 60); i += 4)
        source.pixels[i] = 255;
    PICTURE got = warped(&source, (warp_request){64, 48, 0, true, 0, 0, 90});
    for (uint32_t y = 0; y < got.height; y++)
        for (uint32_t x = 0; x < got.width; x++) {
            double right = (x - 31.5) / 32, down = (y - 23.5) / 32;
            double u = (atan(right) / (2 * M_PI) + 0.5) * 119;
            double v = (atan2(down, hypot(right, 1)) / M_PI + 0.5) * 59, want = 0;
            for (uint32_t j = (uint32_t)v; j <= (uint32_t)v + 1; j++)
                for (uint32_t i = (uint32_t)u; i <= (uint32_t)u + 1; i++)
                    want += (1 - fabs(i - u)) * (1 - fabs(j - v)) * pixel_at(&source, i, j)[0];
            assert_true(fabs(pixel_at(&got, x, y)[0] - want) < 0.6);
        }
}

TEST(a_part_of_a_panorama_can_cross_the_back_and_is_clear_outside) {
    PICTURE source = ramps(120, 60); /* From 135 to -135 degrees, and 22.5 up and down. */
    warp_request request = {41, 41, 0, true, 180, 0, 120, .part = {0.875, 0.375, 0.25, 0.25}};
    PICTURE got = warped(&source, request);
    assert_pixel_near(pixel_at(&got, 20, 20), RGBA(60, 30, 0, 255), 1);
    assert_pixel_near(pixel_at(&got, 20 - 7, 20), RGBA(60 - 41, 30, 0, 255), 1);
    assert_pixel_near(pixel_at(&got, 20 + 7, 20), RGBA(60 + 41, 30, 0, 255), 1);
    for (uint32_t side = 0; side <= 40; side += 40)
        assert_int_equal(pixel_at(&got, side, 20)[3] | pixel_at(&got, 20, side)[3], 0);
}

TEST(one_pixel_fills_any_view) {
    PICTURE source = picture_flat(1, 1, RGBA(9, 8, 7, 200));
    PICTURE want = picture_flat(9, 9, RGBA(9, 8, 7, 200));
    PICTURE got = warped(&source, (warp_request){9, 9, 0, true, 180, 90, 179});
    assert_pictures_near(&got, &want, 0);
}

TEST(a_resident_mipmap_serves_several_sizes) {
    PICTURE source = picture_noise(300, 200, 3);
    WEIR_AUTO weir_kernel *kernel = NULL;
    WEIR_AUTO weir_mipmap *mipmap = NULL;
    WEIR_AUTO weir_array *base = NULL;
    OK(warp_load_kernel(t.context, &kernel));
    OK(weir_mipmap_create(
        t.context, WEIR_ARRAY_OPTIONS(.width = 300, .height = 200, .num_channels = 4), &mipmap));
    OK(weir_mipmap_get_level(mipmap, 0, &base));
    OK(weir_array_copy_from(t.stream, base, span_of(&source), NULL));
    OK(weir_mipmap_generate(t.stream, mipmap, WEIR_MIPGEN_OPTIONS(.is_alpha_weighted = true)));
    for (uint32_t side = 5; side < 200; side *= 4) {
        warp_request request = {side, side};
        warp_plan plan = warp_make_plan(&request, 300, 200);
        PICTURE want = warped(&source, request);
        PICTURE got = picture_noise(side, side, 1);
        WEIR_AUTO weir_array *level = NULL;
        WEIR_AUTO weir_buffer *out = test_buffer(image_bytes(side, side));
        OK(weir_mipmap_get_level(mipmap, plan.level, &level));
        OK(warp_sample(t.stream, kernel, &plan, level, out));
        test_read(out, got.pixels, image_bytes(side, side));
        assert_pictures_near(&got, &want, 0);
    }
}

TEST(one_graph_warps_each_queued_frame_in_its_own_memory) {
    enum { COUNT = 5 };
    WEIR_AUTO weir_kernel *kernel = NULL;
    warp_plan plan = warp_make_plan(&(warp_request){.rotate = 90}, 40, 30);
    warp_graph graph;
    image sources[COUNT], results[COUNT];
    OK(warp_load_kernel(t.context, &kernel));
    OK(warp_capture(t.stream, kernel, &plan, &graph));

    test_hold *hold = test_hold_stream(t.stream);
    for (uint64_t i = 0; i < COUNT; i++) {
        sources[i] = picture_noise(40, 30, i + 1);
        results[i] = picture_noise(30, 40, 99);
        OK(warp_launch(t.stream, &graph, span_of(&sources[i]), span_of(&results[i])));
    }
    warp_clear(&graph);
    test_open(hold);
    OK(weir_stream_sync(t.stream));

    for (size_t i = 0; i < COUNT; i++) {
        PICTURE source = sources[i];
        PICTURE got = results[i];
        PICTURE want = picture_turned(&source);
        assert_pictures_near(&got, &want, 0);
    }
}

TEST_MAIN(CASE(right_angles_keep_every_byte), CASE(an_image_too_wide_for_a_mipmap_turns_exactly),
          CASE(a_resize_is_an_alpha_weighted_tent), CASE(shrinking_one_axis_blurs_only_that_axis),
          CASE(a_blit_turns_and_resizes_an_opaque_image_as_the_kernel_does),
          CASE(hidden_colour_does_not_bleed),
          CASE(any_angle_turns_clockwise_with_a_transparent_outside),
          CASE(a_view_looks_right_and_up_with_square_pixels), CASE(a_view_has_no_step_at_the_back),
          CASE(a_view_does_not_alias_even_at_a_pole),
          CASE(a_view_finer_than_its_panorama_is_bilinear),
          CASE(a_part_of_a_panorama_can_cross_the_back_and_is_clear_outside),
          CASE(one_pixel_fills_any_view), CASE(a_resident_mipmap_serves_several_sizes),
          CASE(one_graph_warps_each_queued_frame_in_its_own_memory))
