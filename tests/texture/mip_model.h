/* Mip generation in its plainest form, one texel and one level at a time. */
#ifndef WEIR_TESTS_TEXTURE_MIP_MODEL_H
#define WEIR_TESTS_TEXTURE_MIP_MODEL_H

#include "texels.h"

/* Of all of a level's layers and faces, packed. */
size_t model_level_bytes(const weir_array_options *options, uint32_t level);

/* The sRGB curve: from a code in [0, 255] to light in [0, 1]. */
double model_light(double code);

/* Both return memory to free(). Floats are finite, and some areas are transparent or opaque. */
uint8_t *model_random_image(const weir_array_options *options, uint64_t seed);
uint8_t *model_next_level(const weir_array_options *options, uint32_t level, const uint8_t *texels,
                          const weir_mipgen_options *how);

#endif
