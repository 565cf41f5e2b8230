#include "recipes.h"

#include <stdlib.h>
#include <string.h>
#include <vips/vips.h>
#include <zlib.h>

enum { EXIF_BYTES = 32, TIFF_START = 6 };

static void make_exif(uint8_t *exif, int orientation) {
    static const uint8_t blank[EXIF_BYTES] = "Exif\0\0MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1";
    memcpy(exif, blank, EXIF_BYTES);
    exif[25] = (uint8_t)orientation;
}

blob make_png(png_recipe r) {
    static png_color palette[] = {{1, 2, 3}, {40, 50, 60}, {70, 80, 90}};
    blob made;
    FILE *file = open_memstream(&made.bytes, &made.size);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, r.width, r.height, r.depth, r.type, r.interlace, 0, 0);
    if (r.type == PNG_COLOR_TYPE_PALETTE) {
        png_set_PLTE(png, info, palette, 3);
        png_set_tRNS(png, info, (png_byte[]){0, 100}, 2, NULL);
    }
    if (r.key)
        png_set_tRNS(png, info, NULL, 0, r.key);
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

blob make_jpeg(const image *source, jpeg_recipe r) {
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
    jpeg.restart_interval = r.restart_interval;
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

blob encoded(const image *source, image_format format) {
    blob made;
    image_error error;
    assert_true(image_encode(source, format, &made.bytes, &made.size, &error));
    return made;
}

image decoded(blob file) {
    image result;
    image_error error;
    if (!image_decode(file.bytes, file.size, IMAGE_MAX_PIXELS, &result, &error))
        fail_msg("%s", error.text);
    free(file.bytes);
    for (size_t i = 3; result.is_opaque && i < image_bytes(result.width, result.height); i += 4)
        assert_int_equal(result.pixels[i], 255);
    return result;
}

/* The HEVC encoder, which only these tests use, leaks. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the name is the sanitizer's. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:libx265\n";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

blob saved_by_vips(const image *source, const char *suffix) {
    blob made = {0};
    image_start();
    VipsImage *rgb, *rgba = vips_image_new_from_memory(
                        source->pixels, image_bytes(source->width, source->height),
                        (int)source->width, (int)source->height, 4, VIPS_FORMAT_UCHAR);
    assert_int_equal(vips_extract_band(rgba, &rgb, 0, "n", 3, NULL), 0);
    if (vips_image_write_to_buffer(rgb, suffix, (void **)&made.bytes, &made.size, NULL))
        made = (blob){0};
    g_object_unref(rgb);
    g_object_unref(rgba);
    return made;
}

blob make_tiff(const double *samples, int count, const char *format, const char *space,
               const char *profile) {
    blob made;
    image_start();
    VipsImage *steps[4];
    assert_int_equal(vips_black(&steps[0], 8, 8, NULL), 0);
    assert_int_equal(vips_linear(steps[0], &steps[1], samples, samples, count, NULL), 0);
    assert_int_equal(vips_cast(steps[1], &steps[2],
                               vips_enum_from_nick("test", VIPS_TYPE_BAND_FORMAT, format), NULL),
                     0);
    assert_int_equal(vips_copy(steps[2], &steps[3], "interpretation",
                               vips_enum_from_nick("test", VIPS_TYPE_INTERPRETATION, space), NULL),
                     0);
    assert_int_equal(vips_tiffsave_buffer(steps[3], (void **)&made.bytes, &made.size,
                                          profile ? "profile" : NULL, profile, NULL),
                     0);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        g_object_unref(steps[i]);
    return made;
}

void insert_bytes(blob *file, size_t at, const void *bytes, size_t size) {
    char *grown = realloc(file->bytes, file->size + size);
    assert_non_null(grown);
    memmove(grown + at + size, grown + at, file->size - at);
    memcpy(grown + at, bytes, size);
    *file = (blob){grown, file->size + size};
}

void insert_png_chunk(blob *file, const char *type, const void *data, size_t size) {
    enum { HEADER_END = 33 };
    uint8_t length[4], checksum[4];
    png_save_uint_32(length, size);
    png_save_uint_32(checksum, crc32_z(crc32_z(0, (const uint8_t *)type, 4), data, size));
    insert_bytes(file, HEADER_END, checksum, 4);
    insert_bytes(file, HEADER_END, data, size);
    insert_bytes(file, HEADER_END, type, 4);
    insert_bytes(file, HEADER_END, length, 4);
}

void insert_jpeg_segment(blob *file, int marker, const char *label, size_t label_size,
                         const void *data, size_t size) {
    size_t length = 2 + label_size + size;
    insert_bytes(file, 2, data, size);
    insert_bytes(file, 2, label, label_size);
    insert_bytes(file, 2, RGBA(0xff, marker, length >> 8, length & 0xff), 4);
}

void insert_jpeg_profile(blob *file, const void *profile, size_t size) {
    enum { PART = 60000 };
    for (size_t at = 0; at < size; at += PART) {
        char label[14] = "ICC_PROFILE";
        label[12] = (char)(at / PART + 1);
        label[13] = (char)((size - 1) / PART + 1);
        insert_jpeg_segment(file, JPEG_APP0 + 2, label, sizeof label, (const char *)profile + at,
                            MIN(size - at, PART));
    }
}
