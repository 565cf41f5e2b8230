/*
 * Reads and writes PNG and JPEG, as packed RGBA8 with straight alpha.
 *
 * There is no shared state, so any number of threads may each work on an image of their own. A
 * function that fails returns false or NULL, and says why in `error`.
 */
#ifndef WARP_IMAGE_H
#define WARP_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* A larger image is refused from its header. */
#define IMAGE_MAX_PIXELS (UINT64_C(1) << 28)

typedef struct image {
    uint32_t width, height;
    uint8_t *pixels;
    uint8_t *profile; /* An ICC profile for RGB, or NULL. */
    size_t profile_size;
    bool is_opaque; /* The file's header rules out transparency. */
} image;

typedef struct image_error {
    char text[256];
    bool is_out_of_memory; /* The file may be fine. */
} image_error;

typedef enum image_format { IMAGE_UNKNOWN, IMAGE_PNG, IMAGE_JPEG } image_format;

typedef struct image_reader image_reader;

static inline size_t image_bytes(uint32_t width, uint32_t height) {
    return (size_t)width * height * 4;
}

/* Goes by the extension, in either letter case. */
image_format image_format_of(const char *path);

/*
 * Reads a header, and sets `out` to the upright size with no pixels. `file` is borrowed until
 * image_close(), and need not be seekable.
 */
image_reader *image_open(FILE *file, image *out, image_error *error);

/*
 * Decodes into `out->pixels`, which the caller has allocated, and sets the other fields. The caller
 * frees the profile. A PNG can give its orientation last, so the width and height may swap.
 */
bool image_read(image_reader *reader, image *out, image_error *error);

/* NULL is fine. */
void image_close(image_reader *reader);

/* An opaque image becomes a PNG without alpha. A JPEG shows the image over black. */
bool image_write(FILE *file, const image *source, image_format format, image_error *error);

/* Decodes from memory, unless the header has more than `max_pixels`. See image_free(). */
bool image_decode(const void *bytes, size_t size, uint64_t max_pixels, image *out,
                  image_error *error);

/* Encodes to memory, which the caller frees. */
bool image_encode(const image *source, image_format format, char **bytes, size_t *size,
                  image_error *error);

/* Frees the pixels and the profile. */
void image_free(image *source);

#endif
