/* The image library: which files it reads, and which it refuses. */
#include <stdlib.h>
#include <string.h>

#include "recipes.h"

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
        {{JCS_CMYK, JCS_CMYK, .is_not_adobe = true}, {160, 80, 40, 255}},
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

TEST(an_orientation_counts_in_any_type_and_byte_order) {
    static const char spellings[][26] = {
        "II*\0\10\0\0\0\1\0\22\1\3\0\1\0\0\0\6",       "II*\0\10\0\0\0\1\0\22\1\4\0\1\0\0\0\6",
        "MM\0*\0\0\0\10\0\1\1\22\0\4\0\0\0\1\0\0\0\6", "MM\0*\0\0\0\10\0\1\1\22\0\1\0\0\0\1\6",
        "II*\0\10\0\0\0\1\0\22\1\10\0\1\0\0\0\6",      "II*\0\10\0\0\0\1\0\22\1\11\0\1\0\0\0\6"};
    PICTURE source = picture_noise(9, 5, 1);
    PICTURE plain = decoded(encoded(&source, IMAGE_JPEG));
    PICTURE want = picture_turned(&plain);
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        blob file = encoded(&source, IMAGE_JPEG);
        insert_jpeg_segment(&file, JPEG_APP0 + 1, "Exif\0", 6, spellings[i], sizeof *spellings);
        PICTURE got = decoded(file);
        assert_pictures_near(&got, &want, 0);
    }
}

TEST(every_written_format_is_read_back_with_its_metadata) {
    PICTURE source = picture_flat(32, 16, RGBA(200, 100, 50, 77));
    picture_add_profile(&source, "RGB ");
    source.sphere = (image_sphere){0.25, 0.125, 0.5, 0.25, {12.5, -3}};
    for (image_format format = IMAGE_PNG; format <= IMAGE_TIFF; format++) {
        PICTURE want = picture_flat(32, 16, RGBA(200, 100, 50, format == IMAGE_JPEG ? 255 : 77));
        PICTURE got = decoded(encoded(&source, format));
        assert_pictures_near(&got, &want, image_format_is_deep(format) ? 0 : 3);
        assert_int_equal(got.profile_size, source.profile_size);
        assert_memory_equal(got.profile, source.profile, source.profile_size);
        assert_memory_equal(&got.sphere, &source.sphere, sizeof got.sphere);
    }
}

static uint32_t count_frames(blob file) {
    image header;
    image_error error;
    FILE *stream = fmemopen(file.bytes, file.size, "rb");
    image_reader *reader = image_open(stream, &header, &error);
    assert_non_null(reader);
    uint32_t count = image_get_contents(reader).num_frames;
    image_close(reader);
    assert_int_equal(fclose(stream), 0);
    return count;
}

TEST(heic_and_avif_are_read) {
    PICTURE want = picture_flat(64, 64, RGBA(200, 100, 50, 255));
    for (int i = 0; i < 2; i++) {
        blob file = saved_by_vips(&want, i ? ".heic[Q=90]" : ".avif[Q=90,effort=0]");
        if (!file.size) {
            image_free(&want);
            skip();
        }
        assert_refused(file.bytes, file.size - 9, IMAGE_MAX_PIXELS, "truncated");
        assert_refused(file.bytes, file.size, 4095, "64x64 is above the limit");
        insert_bytes(&file, file.size, "\0\0\0\34moov\0\0\0\24stsz\0\0\0\0\0\0\0\1\0\0\0\3", 28);
        assert_int_equal(count_frames(file), 3);
        PICTURE got = decoded(file);
        assert_pictures_near(&got, &want, 3);
    }
}

TEST(an_untidy_jpeg_reads_as_a_clean_one) {
    enum { STRAY_IN_HEADER, STRAY_AT_END, TRAILER, TRAILER_ALONE, NO_END, TWO_PROFILES, COUNT };
    static const jpeg_recipe recipes[] = {{JCS_EXT_RGBX, JCS_YCbCr},
                                          {JCS_EXT_RGBX, JCS_YCbCr, .is_progressive = true},
                                          {JCS_EXT_RGBX, JCS_YCbCr, .restart_interval = 1}};
    static const char junk[] = "Image_UTC_Data, and more bytes than any padding has";
    PICTURE source = picture_noise(40, 33, 1);
    picture_add_profile(&source, "RGB ");
    for (size_t i = 0; i < COUNT * sizeof recipes / sizeof *recipes; i++) {
        size_t flaw = i % COUNT;
        PICTURE want = decoded(make_jpeg(&source, recipes[i / COUNT]));
        blob file = make_jpeg(&source, recipes[i / COUNT]);
        file.size -= flaw == TRAILER_ALONE || flaw == NO_END ? 2 : 0;
        if (flaw == TRAILER || flaw == TRAILER_ALONE)
            insert_bytes(&file, file.size, "\0\0SEF\xff\x31\xff\xda\0\2T", 12);
        if (flaw == STRAY_IN_HEADER || flaw == STRAY_AT_END)
            insert_bytes(&file, flaw == STRAY_AT_END ? file.size - 2 : 20, junk, sizeof junk);
        for (int copy = 0; flaw == TWO_PROFILES && copy < 2; copy++)
            insert_jpeg_profile(&file, source.profile, source.profile_size);
        PICTURE got = decoded(file);
        assert_pictures_near(&got, &want, 0);
    }
}

TEST(an_untidy_png_reads_as_a_clean_one) {
    PICTURE want = picture_noise(19, 13, 1);
    blob file = encoded(&want, IMAGE_PNG);
    insert_png_chunk(&file, "tEXt", "Title\0A", 7);
    *(char *)memmem(file.bytes, file.size, "Title", 5) = 't';
    insert_png_chunk(&file, "iCCP", "p\0\0not zlib", 11);
    file.size -= 12; /* IEND */
    PICTURE got = decoded(file);
    assert_pictures_near(&got, &want, 0);
}

TEST(a_file_whose_pixels_are_cut_anywhere_is_refused) {
    PICTURE source = picture_noise(17, 9, 1);
    const struct {
        blob file;
        size_t tail, step; /* The bytes after its pixels, and between two cuts. */
    } cases[] = {{encoded(&source, IMAGE_PNG), 12, 7},
                 {encoded(&source, IMAGE_JPEG), 3, 5},
                 {make_jpeg(&source, (jpeg_recipe){JCS_EXT_RGBX, JCS_YCbCr, true}), 3, 1},
                 {encoded(&source, IMAGE_WEBP), 400, 7},
                 {encoded(&source, IMAGE_TIFF), 200, 7}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        blob file = cases[i].file;
        for (size_t size = 12; size + cases[i].tail < file.size; size += cases[i].step)
            assert_refused(file.bytes, size, IMAGE_MAX_PIXELS, "truncated");
        free(file.bytes);
    }
}

TEST(a_jpeg_with_too_many_scans_is_refused) {
    PICTURE source = picture_noise(8, 8, 1);
    blob file = make_jpeg(&source, (jpeg_recipe){JCS_EXT_RGBX, JCS_YCbCr, true});
    for (int i = 0; i < 500; i++)
        insert_bytes(&file, file.size - 2, "\xff\xda\0\10\1\1\0\1\77\0\0", 11);
    assert_refused(file.bytes, file.size, IMAGE_MAX_PIXELS, "500 scans");
    free(file.bytes);
}

TEST(gpano_is_found_in_attributes_or_elements) {
#define XMP(text) "<rdf:Description xmlns:G='http://ns.google.com/photos/1.0/panorama/'" text
    static const struct {
        const char *xmp;
        image_sphere want;
    } cases[] = {
        {XMP(" G:FullPanoWidthPixels = '400' G:FullPanoHeightPixels='200' G:CroppedAreaTopPixels="
             "\"50\" G:CroppedAreaImageWidthPixels='100' G:CroppedAreaImageHeightPixels='100'/>"),
         {0, 0.25, 0.25, 0.5}},
        {XMP("><G:FullPanoWidthPixels>400</G:FullPanoWidthPixels><G:CroppedAreaLeftPixels>\n-100<"
             "/G:CroppedAreaLeftPixels><G:CroppedAreaImageWidthPixels>200</G:CroppedAreaImageWidth"
             "Pixels><G:CroppedAreaImageHeightPixels>200</G:CroppedAreaImageHeightPixels>"),
         {0.75, 0, 0.5, 1}},
        {XMP(" G:FullPanoWidthPixels='nan' G:CroppedAreaImageWidthPixels='9'/>"), {0, 0, 1, 1}},
        {XMP(" G:ProjectionType='cylindrical'/>"), {0}}};
    static const char label[] = "http://ns.adobe.com/xap/1.0/";
    PICTURE source = picture_noise(8, 8, 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        blob file = encoded(&source, IMAGE_JPEG);
        insert_jpeg_segment(&file, JPEG_APP0 + 1, label, sizeof label, cases[i].xmp,
                            strlen(cases[i].xmp));
        PICTURE got = decoded(file);
        assert_memory_equal(&got.sphere, &cases[i].want, sizeof got.sphere);
    }
}

TEST(damage_and_excess_are_refused_with_their_cause) {
    PICTURE source = picture_noise(40, 40, 1);
    assert_refused("", 0, 1, "empty");
    blob gif = saved_by_vips(&source, ".gif");
    assert_refused(gif.bytes, gif.size, 1600, "not a JPEG, PNG");
    free(gif.bytes);
    assert_refused("<svg width='1' height='1'/>", 27, 1, "not a JPEG, PNG");

    blob png = encoded(&source, IMAGE_PNG);
    assert_refused(png.bytes, png.size, 1599, "40x40 is above the limit");
    png.bytes[png.size / 2] ^= 1;
    assert_refused(png.bytes, png.size, 1600, "checksum");
    png.bytes[4] = '\n';
    assert_refused(png.bytes, png.size, 1600, "line ends");
    free(png.bytes);

    blob jpeg = encoded(&source, IMAGE_JPEG);
    memcpy(jpeg.bytes + jpeg.size / 2, (uint8_t[]){0xff, JPEG_EOI}, 2);
    assert_refused(jpeg.bytes, jpeg.size, 1600, "is damaged (");
    char *frame = memmem(jpeg.bytes, jpeg.size, "\xff\xc0", 2);
    memset(frame + 5, 0x50, 4);
    assert_refused(jpeg.bytes, jpeg.size, UINT64_MAX, "20560x20560 is above the limit");
    frame[1] = (char)0xc5; /* A hierarchical JPEG. */
    assert_refused(jpeg.bytes, jpeg.size, UINT64_MAX, "this kind of JPEG cannot be read");
    free(jpeg.bytes);
}

TEST(a_cut_file_is_not_called_damaged_or_unsupported) {
    PICTURE source = picture_noise(64, 64, 1);
    static const char *const suffixes[] = {".jpg", ".png", ".webp", ".avif[effort=0]"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
        blob file = saved_by_vips(&source, suffixes[i]);
        image result;
        image_error error;
        if (!file.size)
            continue;
        assert_false(image_decode(file.bytes, file.size / 2, IMAGE_MAX_PIXELS, &result, &error));
        assert_string_equal(error.text, "the file is truncated");
        free(file.bytes);
    }
}

TEST(a_heif_that_is_too_wide_says_so) {
    image source = picture_noise(64, 64, 1);
    blob file = saved_by_vips(&source, ".avif[effort=0]");
    image_free(&source);
    if (!file.size)
        skip();
    png_save_uint_32((uint8_t *)memmem(file.bytes, file.size, "ispe", 4) + 8, 17000);
    assert_refused(file.bytes, file.size, IMAGE_MAX_PIXELS, "sides can be up to 16384");
    free(file.bytes);
}

TEST_MAIN(cmocka_unit_test(every_png_layout_becomes_rgba8),
          cmocka_unit_test(an_interlaced_png_is_whole),
          cmocka_unit_test(every_jpeg_colour_space_becomes_rgba8),
          cmocka_unit_test(all_eight_orientations_come_out_upright),
          cmocka_unit_test(an_orientation_counts_in_any_type_and_byte_order),
          cmocka_unit_test(every_written_format_is_read_back_with_its_metadata),
          cmocka_unit_test(heic_and_avif_are_read),
          cmocka_unit_test(an_untidy_jpeg_reads_as_a_clean_one),
          cmocka_unit_test(an_untidy_png_reads_as_a_clean_one),
          cmocka_unit_test(a_file_whose_pixels_are_cut_anywhere_is_refused),
          cmocka_unit_test(a_jpeg_with_too_many_scans_is_refused),
          cmocka_unit_test(gpano_is_found_in_attributes_or_elements),
          cmocka_unit_test(damage_and_excess_are_refused_with_their_cause),
          cmocka_unit_test(a_cut_file_is_not_called_damaged_or_unsupported),
          cmocka_unit_test(a_heif_that_is_too_wide_says_so))
