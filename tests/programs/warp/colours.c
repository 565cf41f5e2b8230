/* Each file's colours, as a viewer with colour management shows them. */
#include <lcms2.h>
#include <stdlib.h>
#include <string.h>
#include <vips/vips.h>

#include "recipes.h"

/* Converts one pixel to sRGB. */
static void look(const void *profile, size_t size, cmsUInt32Number layout, const uint8_t *pixel,
                 uint8_t seen[4]) {
    cmsHPROFILE screen = cmsCreate_sRGBProfile();
    cmsHPROFILE own = profile ? cmsOpenProfileFromMem(profile, size) : cmsCreate_sRGBProfile();
    cmsHTRANSFORM transform =
        cmsCreateTransform(own, layout, screen, TYPE_RGB_8, INTENT_PERCEPTUAL, 0);
    assert_non_null(transform);
    cmsDoTransform(transform, pixel, seen, 1);
    seen[3] = 255;
    cmsDeleteTransform(transform);
    cmsCloseProfile(own);
    cmsCloseProfile(screen);
}

/* Also after a trip through a JPEG. Frees the blob. */
static void assert_looks(blob file, const uint8_t want[4]) {
    uint8_t seen[4];
    PICTURE got = decoded(file);
    look(got.profile, got.profile_size, TYPE_RGB_8, got.pixels, seen);
    assert_pixel_near(seen, want, 2);
    PICTURE again = decoded(encoded(&got, IMAGE_JPEG));
    look(again.profile, again.profile_size, TYPE_RGB_8, again.pixels, seen);
    assert_pixel_near(seen, want, 4);
}

TEST(cmyk_goes_by_its_profile) {
    VipsBlob *press;
    size_t size;
    image_start();
    assert_int_equal(vips_profile_load("cmyk", &press, NULL), 0);
    const void *profile = vips_blob_get(press, &size);
    PICTURE inks = picture_flat(8, 8, RGBA(60, 200, 120, 230));
    blob file = make_jpeg(&inks, (jpeg_recipe){JCS_CMYK, JCS_CMYK});
    insert_jpeg_profile(&file, profile, size);
    uint8_t want[4];
    look(profile, size, TYPE_CMYK_8_REV, inks.pixels, want);
    assert_looks(file, want);
    vips_area_unref(VIPS_AREA(press));
}

TEST(grey_goes_by_its_profile) {
    uint8_t profile[2048];
    cmsUInt32Number size = sizeof profile;
    cmsToneCurve *curve = cmsBuildGamma(NULL, 1);
    cmsHPROFILE linear = cmsCreateGrayProfile(cmsD50_xyY(), curve);
    assert_true(cmsSaveProfileToMem(linear, profile, &size));
    cmsCloseProfile(linear);
    cmsFreeToneCurve(curve);
    PICTURE grey = picture_flat(8, 8, RGBA(128, 128, 128, 255));
    blob file = make_jpeg(&grey, (jpeg_recipe){JCS_EXT_RGBX, JCS_GRAYSCALE});
    insert_jpeg_profile(&file, profile, size);
    assert_looks(file, RGBA(188, 188, 188, 255));
}

TEST(a_png_goes_by_its_chunks_in_their_order_of_precedence) {
    enum { LINEAR = 1, OLD_SRGB = 2, SRGB = 4, P3_POINTS = 8, P3_CODES = 16, PQ_CODES = 32 };
    static const struct {
        unsigned chunks;
        uint8_t want[4];
    } cases[] = {{LINEAR, {229, 168, 122, 255}},
                 {OLD_SRGB, {200, 100, 50, 255}},
                 {LINEAR | SRGB, {200, 100, 50, 255}},
                 {P3_POINTS, {215, 93, 31, 255}},
                 {P3_CODES | LINEAR | SRGB, {215, 93, 31, 255}},
                 {PQ_CODES, {255, 107, 27, 255}}};
    static const uint32_t p3[] = {31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000};
    uint8_t points[32];
    for (size_t i = 0; i < 8; i++)
        png_save_uint_32(points + 4 * i, p3[i]);
    const struct {
        const char *type;
        const void *data;
        size_t size;
    } chunks[] = {
        {"gAMA", "\0\1\x86\xa0", 4}, {"gAMA", "\0\0\xb1\x8f", 4}, {"sRGB", "", 1},
        {"cHRM", points, 32},        {"cICP", "\14\15\0\1", 4},   {"cICP", "\1\20\0\1", 4}};
    PICTURE source = picture_flat(8, 8, RGBA(200, 100, 50, 255));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        blob file = encoded(&source, IMAGE_PNG);
        for (size_t k = 0; k < sizeof chunks / sizeof *chunks; k++)
            if (cases[i].chunks >> k & 1)
                insert_png_chunk(&file, chunks[k].type, chunks[k].data, chunks[k].size);
        assert_looks(file, cases[i].want);
    }
}

/* The colours that are wanted are those that Chromium shows. */
TEST(a_heif_goes_by_its_codes) {
    static const struct {
        uint8_t primaries, transfer, given[4], want[4];
    } cases[] = {{1, 13, {200, 100, 50, 255}, {200, 100, 50, 255}},
                 {12, 13, {200, 100, 50, 255}, {215, 93, 32, 255}},
                 {9, 1, {200, 100, 50, 255}, {240, 76, 29, 255}},
                 {4, 13, {200, 100, 50, 255}, {232, 93, 31, 255}},
                 {1, 4, {20, 20, 20, 255}, {12, 12, 12, 255}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        image source = picture_flat(64, 64, cases[i].given);
        blob file = saved_by_vips(&source, ".avif[Q=100,effort=0,bitdepth=8]");
        image_free(&source);
        uint8_t *box = file.size ? memmem(file.bytes, file.size, "nclx", 4) : NULL;
        if (!box) {
            free(file.bytes);
            skip();
            return;
        }
        box[5] = cases[i].primaries;
        box[7] = cases[i].transfer;
        assert_looks(file, cases[i].want);
    }
}

TEST(cmyk_without_a_profile_keeps_its_alpha) {
    PICTURE got = decoded(make_tiff((double[]){55, 155, 205, 51, 100}, 5, "uchar", "cmyk", NULL));
    assert_pixel_near(got.pixels, RGBA(160, 80, 40, 100), 0);
}

TEST(floats_run_from_zero_to_one) {
    assert_looks(make_tiff((double[]){0.6}, 1, "float", "b-w", NULL), RGBA(153, 153, 153, 255));
    static const double colour[] = {0.8, 0.4, 0.2};
    assert_looks(make_tiff(colour, 3, "float", "scrgb", "srgb"), RGBA(204, 102, 51, 255));
    assert_looks(make_tiff(colour, 3, "float", "scrgb", NULL), RGBA(231, 170, 124, 255));
}

TEST_MAIN(cmocka_unit_test(cmyk_goes_by_its_profile), cmocka_unit_test(grey_goes_by_its_profile),
          cmocka_unit_test(a_png_goes_by_its_chunks_in_their_order_of_precedence),
          cmocka_unit_test(a_heif_goes_by_its_codes),
          cmocka_unit_test(cmyk_without_a_profile_keeps_its_alpha),
          cmocka_unit_test(floats_run_from_zero_to_one))
