/* What a blit should give, worked out in doubles, one step after another. */
#ifndef WEIR_TESTS_BLIT_MODEL_H
#define WEIR_TESTS_BLIT_MODEL_H

#include "support/support.h"

/* An image in ordinary memory, with every pitch and offset spelt out. */
typedef struct model_image {
    weir_image image; /* Its span is `bytes`. */
    uint8_t *bytes;
    size_t size;
} model_image;

/* Room for `count` images of that shape, full of random bytes. `padding` follows rows and planes.
 */
model_image model_image_new(weir_image shape, size_t count, uint32_t padding, uint64_t seed);

/* A plane's place, and its rows' length. False past the last plane. */
typedef struct model_plane {
    size_t offset, pitch, row_bytes, num_rows;
} model_plane;
bool model_get_plane(const weir_image *image, int plane, model_plane *out);

/* Asserts that image `index` of `dst` is the blit of `source`, which is NULL for none. */
void model_check(const model_image *dst, size_t index, const model_image *source,
                 const weir_blit_options *options);

/* Asserts that no byte outside the rows of `count` images differs from `before`. */
void model_check_padding(const model_image *dst, size_t count, const uint8_t *before);

#endif
