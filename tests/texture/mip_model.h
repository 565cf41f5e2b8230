/* Mip generation in its plainest form, one texel and one level at a time. */
#ifndef WEIR_TESTS_TEXTURE_MIP_MODEL_H
#define WEIR_TESTS_TEXTURE_MIP_MODEL_H

#include "texels.h"

/* Both return memory to free(). Floats are finite, and some areas are transparent or opaque. */
uint8_t *model_random_image(const weir_array_options *options, uint64_t seed);
uint8_t *model_next_level(const weir_array_options *options, uint32_t level, const uint8_t *texels,
                          bool is_alpha_weighted);

#endif
