/* What the texture suites share. Every handle that they get from here is theirs to release. */
#ifndef WEIR_TESTS_TEXTURE_TEXELS_H
#define WEIR_TESTS_TEXTURE_TEXELS_H

#include <stdlib.h>
#include <string.h>

#include "probe.h"
#include "support/support.h"

size_t channel_bytes(weir_format format);

/* The extent of a level along an axis, at least one, and its packed size. */
uint32_t level_extent(const weir_array_options *options, uint32_t level, int axis);
size_t level_bytes(const weir_array_options *options, uint32_t level);

weir_array *new_array(const weir_array_options *options);
weir_mipmap *new_mipmap(const weir_array_options *options);
weir_array *new_level(weir_mipmap *mipmap, uint32_t level);
weir_texture *new_texture(const weir_texture_options *options);
weir_surface *new_surface(weir_array *array);
weir_kernel *new_kernel(const char *name);

/* A second context on the fixture's device. */
weir_context *new_context(void);

/* Memory to free(). */
uint8_t *random_bytes(size_t size, uint64_t seed);

/* Both use the fixture's stream, and wait for it. */
void upload(weir_array *array, const void *bytes, size_t size);
void assert_array_holds(weir_array *array, const void *bytes, size_t size);

typedef union fetched {
    float f[4];
    uint32_t u[4];
    int32_t i[4];
} fetched;

/* Fetches in a kernel, and waits for the results. */
void sample_many(weir_texture *texture, fetch_kind how, const probe *probes, uint32_t count,
                 fetched *results);
fetched sample(weir_texture *texture, fetch_kind how, float x, float y, float z);

#endif
