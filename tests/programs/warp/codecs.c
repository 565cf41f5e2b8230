/* The image library, on files that libpng and libjpeg make here. */
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "pictures.h"

#include <jpeglib.h>

typedef struct blob {
    char *bytes;
    size_t size;
} blob;

typedef struct png_recipe {
    int type, depth, interlace;
    uint32_t width, height;
    const void *rows;
    png_color_16 *key; /* The colour that is transparent. */
    int orientation;
    bool is_exif_last;
    const image *profile_of;
} png_recipe;

enum { EXIF_BYTES = 32, TIFF_START = 6 };

static void make_exif(uint8_t *exif, int orientation) {
    static const uint8_t blank[EXIF_BYTES] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1";
    memcpy(exif, blank, EXIF_BYTES);
    exif[25] = (uint8_t)orientation;
}

static blob make_png(png_recipe r) {
    static png_color palette[] = {{1, 2, 3}, {40, 50, 60}, {70, 80, 90}};
    blob made;
    FILE *file = open_memstream(&made.bytes, &made.size);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, r.width, r.height, r.depth, r.type, r.interlace, 0, 0);
    png_set_gAMA(png, info, 1.0); /* A decoder that converted gamma would change every sample. */
    if (r.type == PNG_COLOR_TYPE_PALETTE) {
        png_set_PLTE(png, info, palette, 3);
        png_set_tRNS(png, info, (png_byte[]){0, 100}, 2, NULL);
    }
    if (r.key)
        png_set_tRNS(png, info, NULL, 0, r.key);
    if (r.profile_of)
        png_set_iCCP(png, info, "p", 0, r.profile_of->profile, r.profile_of->profile_size);
    uint8_t exif[EXIF_BYTES];
    make_exif(exif, r.orientation);
    png_write_info(png, info);
    if (r.orientation && !r.is_exif_last)
        png_write_chunk(png, (png_const_bytep) "eXIf", exif + TIFF_START, EXIF_BYTES - TIFF_START);
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--)
        for (size_t y = 0; y < r.height; y++)
            png_write_row(png, (png_const_bytep)r.rows + y * png_get_rowbytes(png, info));
    if (r.is_exif_last)
        png_write_chunk(png, (png_const_bytep) "eXIf", exif + TIFF_START, EXIF_BYTES - TIFF_START);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    assert_int_equal(fclose(file), 0);
    return made;
}

typedef struct jpeg_recipe {
    J_COLOR_SPACE given, stored;
    bool is_progressive, is_not_adobe;
    int orientation;
} jpeg_recipe;

static blob make_jpeg(const image *source, jpeg_recipe r) {
    blob made;
    FILE *file = open_memstream(&made.bytes, &made.size);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = source->width;
    jpeg.image_height = source->height;
    jpeg.input_components = 4;
    jpeg.in_color_space = r.given;
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, r.stored);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg.write_Adobe_marker &= !r.is_not_adobe;
    if (r.is_progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    uint8_t exif[EXIF_BYTES];
    make_exif(exif, r.orientation);
    if (r.orientation)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, EXIF_BYTES);
    for (uint32_t y = 0; y < source->height; y++)
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){pixel_at(source, 0, y)}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    assert_int_equal(fclose(file), 0);
    return made;
}

static blob encoded(const image *source, image_format format) {
    blob made;
    image_error error;
    assert_true(image_encode(source, format, &made.bytes, &made.size, &error));
    return made;
}

/* Frees the blob. */
static image decoded(blob file) {
    image result;
    image_error error;
    if (!image_decode(file.bytes, file.size, IMAGE_MAX_PIXELS, &result, &error))
        fail_msg("%s", error.text);
    free(file.bytes);
    for (size_t i = 3; result.is_opaque && i < image_bytes(result.width, result.height); i += 4)
        assert_int_equal(result.pixels[i], 255);
    return result;
}

static void assert_refused(const void *bytes, size_t size, uint64_t max_pixels, const char *cause) {
    image result;
    image_error error;
    assert_false(image_decode(bytes, size, max_pixels, &result, &error));
    assert_null(result.pixels);
    if (!strstr(error.text, cause))
        fail_msg("'%s' lacks '%s'", error.text, cause);
}

TEST(every_png_layout_becomes_rgba8) {
    const struct {
        png_recipe recipe;
        uint8_t want[8];
    } cases[] = {
        {{PNG_COLOR_TYPE_GRAY, 1, .rows = "\x40"}, {0, 0, 0, 255, 255, 255, 255, 255}},
        {{PNG_COLOR_TYPE_GRAY, 4, .rows = "\x1e", .key = &(png_color_16){.gray = 1}},
         {17, 17, 17, 0, 238, 238, 238, 255}},
        /* 0x00ff rounds up and 0xff00 rounds down, where dropping the low byte would not. */
        {{PNG_COLOR_TYPE_GRAY, 16, .rows = "\x00\xff\xff\x00"}, {1, 1, 1, 255, 254, 254, 254, 255}},
        {{PNG_COLOR_TYPE_GRAY, 16, .rows = "\5\5\5\6", .key = &(png_color_16){.gray = 0x0505}},
         {5, 5, 5, 0, 5, 5, 5, 255}},
        {{PNG_COLOR_TYPE_GA, 8, .rows = "\1\2\3\4"}, {1, 1, 1, 2, 3, 3, 3, 4}},
        {{PNG_COLOR_TYPE_PALETTE, 2, .rows = "\x60"}, {40, 50, 60, 100, 70, 80, 90, 255}},
        {{PNG_COLOR_TYPE_RGB, 8, .rows = "\1\2\3\4\5\6", .key = &(png_color_16){0, 4, 5, 6}},
         {1, 2, 3, 255, 4, 5, 6, 0}},
        {{PNG_COLOR_TYPE_RGBA, 16, .rows = "\1\1\2\2\3\3\4\4\5\5\6\6\7\7\0\0"},
         {1, 2, 3, 4, 5, 6, 7, 0}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        png_recipe recipe = cases[i].recipe;
        recipe.width = 2;
        recipe.height = 1;
        PICTURE got = decoded(make_png(recipe));
        assert_pictures_near(&got, &(image){2, 1, (uint8_t *)cases[i].want}, 0);
    }
}

TEST(an_interlaced_png_is_whole) {
    PICTURE want = picture_noise(19, 13, 1);
    PICTURE got = decoded(
        make_png((png_recipe){PNG_COLOR_TYPE_RGBA, 8, PNG_INTERLACE_ADAM7, 19, 13, want.pixels}));
    assert_pictures_near(&got, &want, 0);
}

TEST(every_jpeg_colour_space_becomes_rgba8) {
    static const struct {
        jpeg_recipe recipe;
        uint8_t want[4];
    } cases[] = {
        {{JCS_EXT_RGBX, JCS_YCbCr}, {200, 100, 50, 255}},
        {{JCS_EXT_RGBX, JCS_YCbCr, .is_progressive = true}, {200, 100, 50, 255}},
        {{JCS_EXT_RGBX, JCS_GRAYSCALE}, {124, 124, 124, 255}},
        {{JCS_CMYK, JCS_CMYK}, {160, 80, 40, 255}},
        {{JCS_CMYK, JCS_YCCK}, {160, 80, 40, 255}},
        {{JCS_CMYK, JCS_CMYK, .is_not_adobe = true}, {11, 31, 41, 255}},
    };
    PICTURE source = picture_flat(20, 9, RGBA(200, 100, 50, 204));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        PICTURE want = picture_flat(20, 9, cases[i].want);
        PICTURE got = decoded(make_jpeg(&source, cases[i].recipe));
        assert_pictures_near(&got, &want, 1);
    }
}

TEST(all_eight_orientations_come_out_upright) {
    /* The stored image is the rows "abc" and "def". 9 is not an orientation. */
    static const char *const upright[] = {NULL,     "abcdef", "cbafed", "fedcba", "defabc",
                                          "adbecf", "daebfc", "fcebda", "cfbead", "abcdef"};
    PICTURE stored = picture_flat(3, 2, RGBA(0, 0, 0, 255));
    for (size_t i = 0; i < 6; i++)
        memset(stored.pixels + 4 * i, 40 * (int)i, 3);
    for (int which = 1; which <= 9; which++) {
        uint32_t width = which >= 5 && which <= 8 ? 2 : 3;
        PICTURE want = picture_noise(width, 6 / width, 1);
        for (size_t i = 0; i < 6; i++)
            memcpy(want.pixels + 4 * i, stored.pixels + 4 * (size_t)(upright[which][i] - 'a'), 4);
        for (int is_last = 0; is_last < 2; is_last++) {
            PICTURE got = decoded(make_png((png_recipe){PNG_COLOR_TYPE_RGBA, 8, 0, 3, 2,
                                                        stored.pixels, NULL, which, is_last}));
            assert_pictures_near(&got, &want, 0);
        }
        PICTURE got = decoded(
            make_jpeg(&stored, (jpeg_recipe){JCS_EXT_RGBX, JCS_YCbCr, .orientation = which}));
        assert_pictures_near(&got, &want, 2);
    }
}

TEST(only_an_rgb_profile_is_carried) {
    PICTURE colour = picture_noise(4, 4, 1);
    picture_add_profile(&colour, "RGB ");
    for (image_format format = IMAGE_PNG; format <= IMAGE_JPEG; format++) {
        PICTURE got = decoded(encoded(&colour, format));
        assert_int_equal(got.profile_size, colour.profile_size);
        assert_memory_equal(got.profile, colour.profile, colour.profile_size);
    }
    PICTURE grey = {0};
    picture_add_profile(&grey, "GRAY");
    PICTURE got =
        decoded(make_png((png_recipe){PNG_COLOR_TYPE_GRAY, 8, 0, 1, 1, "a", .profile_of = &grey}));
    assert_null(got.profile);
}

TEST(a_jpeg_shows_the_image_over_black) {
    PICTURE source = picture_flat(8, 8, RGBA(200, 100, 250, 51));
    PICTURE want = picture_flat(8, 8, RGBA(40, 20, 50, 255));
    PICTURE got = decoded(encoded(&source, IMAGE_JPEG));
    assert_pictures_near(&got, &want, 2);
}

TEST(a_file_cut_at_any_byte_is_refused) {
    PICTURE source = picture_noise(17, 17, 1);
    blob files[] = {encoded(&source, IMAGE_PNG), encoded(&source, IMAGE_JPEG),
                    make_jpeg(&source, (jpeg_recipe){JCS_EXT_RGBX, JCS_YCbCr, true})};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        for (size_t size = 1; size < files[i].size; size++)
            assert_refused(files[i].bytes, size, IMAGE_MAX_PIXELS, "truncated");
        free(files[i].bytes);
    }
}

TEST(damage_and_excess_are_refused_with_their_cause) {
    PICTURE source = picture_noise(40, 40, 1);
    assert_refused("", 0, 1, "empty");
    assert_refused("GIF89a", 6, 1, "not a PNG or JPEG");

    blob png = encoded(&source, IMAGE_PNG);
    assert_refused(png.bytes, png.size, 1599, "40x40 is above the limit");
    png.bytes[png.size / 2] ^= 1;
    assert_refused(png.bytes, png.size, 1600, "bad PNG");
    free(png.bytes);

    blob jpeg = encoded(&source, IMAGE_JPEG);
    memcpy(jpeg.bytes + jpeg.size / 2, (uint8_t[]){0xff, JPEG_EOI}, 2);
    assert_refused(jpeg.bytes, jpeg.size, 1600, "premature end");
    char *frame = memmem(jpeg.bytes, jpeg.size, "\xff\xc0", 2);
    memset(frame + 5, 0x50, 4);
    assert_refused(jpeg.bytes, jpeg.size, UINT64_MAX, "20560x20560 is above the limit");
    free(jpeg.bytes);
}

TEST_MAIN(cmocka_unit_test(every_png_layout_becomes_rgba8),
          cmocka_unit_test(an_interlaced_png_is_whole),
          cmocka_unit_test(every_jpeg_colour_space_becomes_rgba8),
          cmocka_unit_test(all_eight_orientations_come_out_upright),
          cmocka_unit_test(only_an_rgb_profile_is_carried),
          cmocka_unit_test(a_jpeg_shows_the_image_over_black),
          cmocka_unit_test(a_file_cut_at_any_byte_is_refused),
          cmocka_unit_test(damage_and_excess_are_refused_with_their_cause))
