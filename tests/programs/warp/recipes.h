/* Image files for the codecs' tests, which libpng, libjpeg and libvips make in memory. */
#ifndef WEIR_TESTS_RECIPES_H
#define WEIR_TESTS_RECIPES_H

#include <png.h>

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
} png_recipe;

typedef struct jpeg_recipe {
    J_COLOR_SPACE given, stored;
    bool is_progressive, is_not_adobe;
    int orientation;
    unsigned restart_interval;
} jpeg_recipe;

blob make_png(png_recipe r);
blob make_jpeg(const image *source, jpeg_recipe r);
blob encoded(const image *source, image_format format);
/* `suffix` is libvips', such as ".tif[page_height=8]". The blob is empty if it has no such encoder.
 */
blob saved_by_vips(const image *source, const char *suffix);
/* An 8x8 TIFF of one colour. `format` and `space` are libvips' names, and `profile` may be NULL. */
blob make_tiff(const double *samples, int count, const char *format, const char *space,
               const char *profile);

/* These edit a file. Chunks and segments go right after its header. */
void insert_bytes(blob *file, size_t at, const void *bytes, size_t size);
void insert_png_chunk(blob *file, const char *type, const void *data, size_t size);
void insert_jpeg_segment(blob *file, int marker, const char *label, size_t label_size,
                         const void *data, size_t size);
void insert_jpeg_profile(blob *file, const void *profile, size_t size);

/* Frees the blob. */
image decoded(blob file);

#endif
