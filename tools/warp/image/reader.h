/* What the files of this library share. */
#ifndef WARP_READER_H
#define WARP_READER_H

#include <vips/vips.h>

#include "image.h"

static inline void image_unref(void *variable) {
    if (*(void **)variable)
        g_object_unref(*(void **)variable);
}

/* Releases a libvips object at the end of its scope. */
#define IMAGE_AUTO __attribute__((cleanup(image_unref)))

/* Big-endian. */
static inline uint32_t image_number_at(const uint8_t *bytes) {
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

#define IMAGE_TRUNCATED "the file is truncated"

/* Room after a file's bytes, for an end marker that it lacks. */
enum { IMAGE_SPARE_BYTES = 16 };

typedef struct image_loader {
    const char *name, *operation;
    /* Mends the bytes where libvips is stricter than a browser, and notes what it would ignore. */
    bool (*prepare)(image_reader *reader, image_error *error);
} image_loader;

struct image_reader {
    const image_loader *loader;
    uint8_t *bytes;
    size_t size;
    uint32_t width, height; /* As stored, before the orientation. */
    int orientation;        /* As EXIF numbers it, from 1 to 8. */
    image_contents contents;
    uint8_t *profile; /* Made from what the file declares. It outranks an embedded one. */
    size_t profile_size;
    const char *flaw; /* The cause to give if libvips then fails, or NULL. */
    bool is_jpeg, lacks_end_marker;
};

/* image.c. The first three return false. */
__attribute__((format(printf, 2, 3))) bool image_fail(image_error *error, const char *format, ...);
bool image_fail_memory(image_error *error);
bool image_fail_errno(image_error *error);
bool image_check_size(uint32_t width, uint32_t height, uint64_t max_pixels, image_error *error);
/* Says whether libvips has warned on this thread since the last call. */
bool image_take_warning(void);

/* heif.c */
bool image_prepare_heif(image_reader *reader, image_error *error);

/* jpeg.c */
bool image_prepare_jpeg(image_reader *reader, image_error *error);
/* Decodes the header again and, once its size has been checked, the data for every pixel. */
bool image_check_jpeg(const image_reader *reader, bool wants_pixels, image_error *error);

/* png.c */
bool image_prepare_png(image_reader *reader, image_error *error);

/* profile.c. These set the reader's profile, unless the colours are sRGB's or make no sense. */
/* `points` is x and y of white, red, green and blue. NULL and a `gamma` of 0 stand for sRGB's. */
void image_declare_gamma(image_reader *reader, double gamma, const double *points);
/* The codes are those of ITU-T H.273. False if one is unknown. */
bool image_declare_codes(image_reader *reader, unsigned primaries, unsigned transfer);

/* pixels.c. Converts, resizes and turns a loaded file into `out`, and sets the profile. */
bool image_get_pixels(const image_reader *reader, VipsImage *loaded, image *out);

/* gpano.c */
image_sphere image_parse_gpano(const char *xmp, size_t size);
/* Returns XMP for an image that has a sphere. The caller gives it to g_free(). */
char *image_print_gpano(const image *source);

#endif
