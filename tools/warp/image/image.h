/*
 * Reads and writes image files through libvips, as packed RGBA with straight alpha.
 *
 * Any number of threads may each work on an image of their own. A function that fails returns false
 * or NULL, and says why in `error`.
 */
#ifndef WARP_IMAGE_H
#define WARP_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* A larger image is refused from its header. */
#define IMAGE_MAX_PIXELS (UINT64_C(1) << 28)

enum { IMAGE_NUM_ANGLES = 7 };

/* GPano metadata. All zero if there is none. */
typedef struct image_sphere {
    /* The part of the whole panorama that the image shows, as fractions of its sides. */
    double left, top, width, height;
    double angles[IMAGE_NUM_ANGLES]; /* The camera's pose and the first view, only to pass on. */
} image_sphere;

typedef struct image {
    uint32_t width, height;
    uint8_t *pixels;
    uint8_t *profile; /* An ICC profile for RGB, or NULL for sRGB. */
    size_t profile_size;
    bool is_opaque; /* The file's header rules out transparency. */
    bool is_deep;   /* A sample is a uint16_t, not a byte. */
    image_sphere sphere;
} image;

/* What a file holds, which can be more than an `image` takes from it. */
typedef struct image_contents {
    uint32_t num_frames; /* Or pages. */
    uint32_t sample_bits;
    const char *extra;     /* Names any other content that is not read, such as "video". Or NULL. */
    bool is_lossless_webp; /* A WebP is always written lossy. */
} image_contents;

typedef struct image_error {
    char text[256];
    bool is_out_of_memory; /* The file may be fine. */
} image_error;

/* The formats that can be written. */
typedef enum image_format {
    IMAGE_UNKNOWN,
    IMAGE_PNG,
    IMAGE_JPEG,
    IMAGE_WEBP,
    IMAGE_TIFF
} image_format;

typedef struct image_reader image_reader;

/* With 8 bits a sample. A deep image has twice as many. */
static inline size_t image_bytes(uint32_t width, uint32_t height) {
    return (size_t)width * height * 4;
}

static inline bool image_format_is_deep(image_format format) {
    return format == IMAGE_PNG || format == IMAGE_TIFF;
}

/*
 * Starts libvips, which the first use of a file does too. That sets environment variables, so a
 * program with threads calls this before it has any.
 */
void image_start(void);

/* Goes by the extension, in either letter case. */
image_format image_format_of(const char *path);

/*
 * Reads `file` to its end, but decodes only the header. Sets `out` to describe the first frame,
 * upright and with 8 bits a sample, but without its pixels and profile.
 */
image_reader *image_open(FILE *file, image *out, image_error *error);

image_contents image_get_contents(const image_reader *reader);

/*
 * For a caller that will shrink both sides by `factor` or more: lowers the size in `header` if the
 * file is quicker to decode at a size that is still fine enough.
 */
void image_choose_quick_size(const image_reader *reader, double factor, image *header);

/* Lowers the size in `header`, in proportion, if it is above these. */
void image_fit_within(image *header, uint32_t max_width, uint32_t max_height);

/*
 * Decodes once, into `out->pixels`, which the caller has allocated, and sets the profile, which the
 * caller frees. Since image_open(), the caller may have lowered the size or set `is_deep`.
 */
bool image_read(image_reader *reader, image *out, image_error *error);

/* NULL is fine. */
void image_close(image_reader *reader);

/* Alpha is left out if it is full everywhere, and a JPEG ignores it. */
bool image_write(FILE *file, const image *source, image_format format, image_error *error);

/* Decodes from memory to 8 bits, unless the header has more than `max_pixels`. See image_free(). */
bool image_decode(const void *bytes, size_t size, uint64_t max_pixels, image *out,
                  image_error *error);

/* Encodes to memory, which the caller frees. */
bool image_encode(const image *source, image_format format, char **bytes, size_t *size,
                  image_error *error);

/* Frees the pixels and the profile. */
void image_free(image *source);

#endif
