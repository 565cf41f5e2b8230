/* What image.c and the codecs share. */
#ifndef WARP_CODEC_H
#define WARP_CODEC_H

#include "image.h"

typedef struct image_decoder {
    int first_byte;
    size_t state_size;
    bool (*read_header)(image_reader *reader);
    bool (*read_pixels)(image_reader *reader, uint8_t *pixels);
    void (*close)(image_reader *reader); /* Also after a failure. */
} image_decoder;

struct image_reader {
    const image_decoder *decoder;
    void *state; /* The decoder's own. Starts as zeros. */
    FILE *file;
    image_error *error; /* Of the call in progress. */
    image stored;       /* All but the pixels, before orientation. */
    int orientation;    /* As EXIF numbers it, from 1 to 8. */
};

extern const image_decoder image_png_decoder, image_jpeg_decoder;
bool image_write_png(FILE *file, const image *source, image_error *error);
bool image_write_jpeg(FILE *file, const image *source, image_error *error);

/* Returns false. */
__attribute__((format(printf, 2, 3))) bool image_fail(image_error *error, const char *format, ...);

/* Returns false. */
bool image_fail_memory(image_error *error);

/* Says why a stream gave or took too few bytes. Returns false. */
bool image_fail_io(image_error *error, FILE *file);

/* Copies an ICC profile if it describes RGB, which is what the pixels become. */
bool image_keep_profile(image_reader *reader, const uint8_t *profile, size_t size);

/* Takes the orientation from EXIF data, which starts at its TIFF header. Damaged data has none. */
bool image_keep_orientation(image_reader *reader, const uint8_t *tiff, size_t size);

/* Sets the size of `out` to the reader's, upright. */
void image_set_upright_size(const image_reader *reader, image *out);

/* Turns `out->pixels` from the reader's stored order to upright. */
bool image_set_upright_pixels(const image_reader *reader, image *out);

#endif
