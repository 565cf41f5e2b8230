/* What a texture reads: an array, a mipmap, or a buffer as linear or pitched memory. */
#ifndef WEIR_TEXTURE_RESOURCE_H
#define WEIR_TEXTURE_RESOURCE_H

#include <weir/texture.h>

#include "core/context.h"
#include "texture/format.h"

typedef struct weir__resource {
    void *backing; /* The handle that owns the memory. Borrowed. */
    weir__element element;
    uint32_t num_levels;
    CUDA_RESOURCE_DESC native;
} weir__resource;

/* Checks the fields of `options` that say what to read. Needs no scope. */
weir_status weir__read_resource(weir_context *context, const weir_texture_options *options,
                                weir__resource *resource);

/* Checks the one limit that only the driver can give, inside a scope. */
weir_status weir__check_resource_length(weir_context *context, const weir__resource *resource);

#endif
