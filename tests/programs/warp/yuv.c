/* weir-warp on nv12 and yuv420p frames, against the standards' formulas. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tool.h"

enum { MAX_BYTES = 1 << 17 };

typedef struct coding {
    const char *format;
    const char *flags;
    double red, blue; /* Their shares of luma. */
    bool is_full_range;
} coding;

static const coding codings[] = {
    {"nv12", "", 0.299, 0.114},
    {"yuv420p", "", 0.299, 0.114},
    {"nv12", "--colorspace bt709 --color-range tv", 0.2126, 0.0722},
    {"yuv420p", "--colorspace bt2020nc", 0.2627, 0.0593},
    {"yuv420p", "--colorspace smpte170m --color-range pc", 0.299, 0.114, true},
};
static const coding *const nv12 = &codings[0], *const yuv420p = &codings[1];
#define FOR_EACH_CODING(c)                                                                         \
    for (const coding *c = codings; c < codings + sizeof codings / sizeof *codings; c++)

typedef struct frame {
    size_t size;
    uint8_t bytes[MAX_BYTES];
} frame;

/* Smooth enough to survive 4:2:0, and different along each axis. */
static image ramps(uint32_t width, uint32_t height) {
    image made = picture_noise(width, height, 1);
    for (uint32_t y = 0; y < height; y++)
        for (uint32_t x = 0; x < width; x++)
            memcpy(pixel_at(&made, x, y),
                   RGBA(100 + 120 * x / width, 150 - 100 * y / height, 60, 255), 4);
    return made;
}

static frame raw_rgba(const image *source) {
    frame out = {.size = image_bytes(source->width, source->height)};
    assert_true(out.size <= MAX_BYTES);
    memcpy(out.bytes, source->pixels, out.size);
    return out;
}

static double luma_of(const uint8_t *pixel, const coding *c) {
    return c->red * pixel[0] + (1 - c->red - c->blue) * pixel[1] + c->blue * pixel[2];
}

static frame raw_yuv(const image *source, const coding *c) {
    const size_t luma = (size_t)source->width * source->height, pairs = (source->width + 1) / 2;
    const size_t chroma = pairs * ((source->height + 1) / 2);
    const bool is_paired = strcmp(c->format, "nv12") == 0;
    frame out = {.size = luma + 2 * chroma};
    for (size_t i = 0; i < luma; i++) {
        double y = luma_of(source->pixels + 4 * i, c);
        out.bytes[i] = (uint8_t)lround(c->is_full_range ? y : 16 + y * 219 / 255);
    }
    for (size_t i = 0; i < chroma; i++) {
        const uint32_t x = 2 * (i % pairs), y = 2 * (i / pairs);
        const uint8_t *above = pixel_at(source, x, y);
        const uint8_t *below = pixel_at(source, x, y + 1 < source->height ? y + 1 : y);
        const double sum = luma_of(above, c) + luma_of(below, c);
        const double scale = (c->is_full_range ? 1 : 224.0 / 255) / 4;
        out.bytes[luma + (is_paired ? 2 * i : i)] =
            (uint8_t)lround(128 + scale * (above[2] + below[2] - sum) / (1 - c->blue));
        out.bytes[luma + (is_paired ? 2 * i + 1 : chroma + i)] =
            (uint8_t)lround(128 + scale * (above[0] + below[0] - sum) / (1 - c->red));
    }
    return out;
}

/* Sends the frame twice, which shows that the tool agrees on where a frame ends. */
static frame through_tool(const frame *in, const image *shape, const char *from, const char *to,
                          const char *flags) {
    static uint8_t both[2 * MAX_BYTES];
    char command[256];
    memcpy(both, in->bytes, in->size);
    memcpy(both + in->size, in->bytes, in->size);
    write_file("in", both, 2 * in->size);
    (void)snprintf(command, sizeof command, "in -o - --raw %ux%u --pix-fmt %s %s %s %s",
                   shape->width, shape->height, from, to ? "--to-pix-fmt" : "", to ? to : "",
                   flags);
    tool_start(command);
    frame out = {.size = read_all(tool.out, both, sizeof both) / 2};
    assert_int_equal(tool_wait(), 0);
    assert_memory_equal(both, both + out.size, out.size);
    memcpy(out.bytes, both, out.size);
    return out;
}

static void assert_frames_near(frame got, frame want, int tolerance) {
    assert_int_equal(got.size, want.size);
    for (size_t i = 0; i < want.size; i++)
        if (abs(got.bytes[i] - want.bytes[i]) > tolerance)
            fail_msg("byte %zu of %zu is %d, not %d", i, want.size, got.bytes[i], want.bytes[i]);
}

TEST(each_format_matrix_and_range_converts_both_ways_at_an_odd_size) {
    PICTURE source = ramps(101, 75);
    const frame rgba = raw_rgba(&source);
    FOR_EACH_CODING(c) {
        const frame yuv = raw_yuv(&source, c);
        assert_frames_near(through_tool(&yuv, &source, c->format, "rgba", c->flags), rgba, 3);
        assert_frames_near(through_tool(&rgba, &source, "rgba", c->format, c->flags), yuv, 1);
    }
}

/* Most random bytes stand for colours that RGB lacks, so a detour through it would show. */
TEST(changing_only_the_layout_keeps_every_sample) {
    const image shape = {33, 21};
    frame paired = {.size = 33 * 21 + 2 * 17 * 11};
    test_fill_random(paired.bytes, paired.size, 1);
    frame planar = paired;
    for (size_t i = 0; i < (size_t)2 * 17 * 11; i++)
        planar.bytes[(size_t)33 * 21 + i % 2 * 17 * 11 + i / 2] = paired.bytes[(size_t)33 * 21 + i];
    assert_frames_near(through_tool(&paired, &shape, "nv12", NULL, ""), paired, 0);
    assert_frames_near(through_tool(&paired, &shape, "nv12", "yuv420p", ""), planar, 0);
    assert_frames_near(through_tool(&planar, &shape, "yuv420p", "nv12", ""), paired, 0);
}

/* The first three are one blit, and the others pass through the tool's kernel. */
TEST(yuv_gets_the_same_geometry_as_rgba) {
    static const struct {
        const char *flags;
        uint32_t width, height;
    } cases[] = {{"--size 51x33", 51, 33},
                 {"--rotate 90", 120, 160},
                 {"--rotate -90 --size 131x170", 131, 170},
                 {"--size 19x15", 19, 15},
                 {"--view 20,10,80 --size 45x31", 45, 31}};
    PICTURE source = ramps(160, 120);
    const frame rgba = raw_rgba(&source), yuv = raw_yuv(&source, nv12);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        frame warped = through_tool(&rgba, &source, "rgba", NULL, cases[i].flags);
        const image want = {cases[i].width, cases[i].height, warped.bytes};
        assert_frames_near(through_tool(&yuv, &source, "nv12", "yuv420p", cases[i].flags),
                           raw_yuv(&want, yuv420p), 2);
    }
}

/* Aliasing would give black and white. The tolerance is for the edges, which cut the filter. */
TEST(shrinking_yuv_does_not_alias) {
    PICTURE stripes = picture_flat(120, 8, RGBA(0, 0, 0, 255));
    PICTURE grey = picture_flat(24, 8, RGBA(127, 127, 127, 255));
    for (size_t i = 0; i < image_bytes(120, 8); i += 8)
        memset(stripes.pixels + i, 254, 3);
    const frame yuv = raw_yuv(&stripes, nv12);
    assert_frames_near(through_tool(&yuv, &stripes, "nv12", NULL, "--size 24x8"),
                       raw_yuv(&grey, nv12), 12);
}

TEST(the_default_matrix_follows_the_input_and_outlasts_a_resize) {
    const coding *bt709 = &codings[2];
    PICTURE wide = picture_flat(1280, 2, RGBA(30, 200, 40, 255));
    PICTURE narrow = picture_flat(640, 2, RGBA(30, 200, 40, 255));
    const frame yuv = raw_yuv(&wide, bt709), rgba = raw_rgba(&wide);
    assert_frames_near(through_tool(&yuv, &wide, "nv12", "rgba", ""), rgba, 2);
    assert_frames_near(through_tool(&yuv, &wide, "nv12", NULL, "--size 640x2"),
                       raw_yuv(&narrow, bt709), 1);
    assert_frames_near(through_tool(&rgba, &wide, "rgba", "nv12", "--size 640x2"),
                       raw_yuv(&narrow, nv12), 1);
}

TEST(what_is_transparent_or_uncovered_becomes_black) {
    PICTURE source = picture_flat(40, 40, RGBA(200, 100, 250, 51));
    PICTURE dimmed = picture_flat(40, 40, RGBA(40, 20, 50, 255));
    const frame rgba = raw_rgba(&source), yuv = raw_yuv(&source, nv12);
    assert_frames_near(through_tool(&rgba, &source, "rgba", "nv12", ""), raw_yuv(&dimmed, nv12), 1);

    const frame turned = through_tool(&yuv, &source, "nv12", NULL, "--rotate 45");
    assert_int_equal(turned.bytes[0], 16);
    assert_in_range(turned.bytes[20 * 40 + 20], yuv.bytes[0] - 1, yuv.bytes[0] + 1);
}

TEST(a_partial_yuv_frame_is_measured_in_its_own_bytes) {
    write_file("in", (char[20]){0}, 20);
    assert_int_equal(tool_run("in -o out --raw 3x3 --pix-fmt nv12"), 1);
    assert_complaints(1, "frame 2 is truncated: it has 3 of 17 bytes");
}

TEST_MAIN(TOOL_CASE(each_format_matrix_and_range_converts_both_ways_at_an_odd_size),
          TOOL_CASE(changing_only_the_layout_keeps_every_sample),
          TOOL_CASE(yuv_gets_the_same_geometry_as_rgba), TOOL_CASE(shrinking_yuv_does_not_alias),
          TOOL_CASE(the_default_matrix_follows_the_input_and_outlasts_a_resize),
          TOOL_CASE(what_is_transparent_or_uncovered_becomes_black),
          TOOL_CASE(a_partial_yuv_frame_is_measured_in_its_own_bytes))
