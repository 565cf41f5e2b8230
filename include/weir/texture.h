/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Textures and surfaces: how kernels read and write texels. */
#ifndef WEIR_TEXTURE_H
#define WEIR_TEXTURE_H

#include <weir/array.h>
#include <weir/base.h>
#include <weir/format.h>

/** What a coordinate outside the texture reads. */
typedef enum weir_address_mode {
    WEIR_ADDRESS_CLAMP = 0,  /**< "clamp": the nearest edge. */
    WEIR_ADDRESS_WRAP = 1,   /**< "wrap": the texture again. Needs normalized coordinates. */
    WEIR_ADDRESS_MIRROR = 2, /**< "mirror": its reflection. Needs normalized coordinates. */
    WEIR_ADDRESS_BORDER = 3  /**< "border": the border colour. */
} weir_address_mode;

/** How texels, or mip levels, are blended. */
typedef enum weir_filter {
    WEIR_FILTER_POINT = 0, /**< "point": the nearest one. */
    WEIR_FILTER_LINEAR = 1 /**< "linear": its neighbours too. Needs a float result. */
} weir_filter;

/** What a fetch from an integer format returns. */
typedef enum weir_read_mode {
    WEIR_READ_ELEMENT = 0,   /**< "element": the stored value. */
    WEIR_READ_NORMALIZED = 1 /**< "normalized": 8 or 16 bits as a float in [0, 1] or [-1, 1]. */
} weir_read_mode;

/** How to create a texture. Set exactly one of `array`, `mipmap` and `buffer`; it is retained. */
typedef struct weir_texture_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    /** Coordinates run from 0 to 1, not in texels. Always so for a mipmap or a cubemap. */
    uint32_t is_normalized_coords;
    const char *label;   /**< Names the handle in errors. Copied. */
    weir_array *array;   /**< Sample an array, or a level of a mipmap without layers or faces. */
    weir_mipmap *mipmap; /**< Sample all levels of a mipmap. */
    /** Read a buffer: by index (linear), or with `width` and `height` as an image (pitched). */
    weir_buffer *buffer;
    uint64_t offset_bytes;        /**< Where the texels start in `buffer`. */
    uint64_t size;                /**< Bytes of a linear texture. Default: the rest of `buffer`. */
    uint64_t pitch_bytes;         /**< From row to row of a pitched texture. Default: packed. */
    uint32_t width;               /**< Of a pitched texture. */
    uint32_t height;              /**< Of a pitched texture. */
    weir_format format;           /**< Of the texels in `buffer`, or of a view. */
    uint32_t num_channels;        /**< Goes with `format`. */
    weir_address_mode address[3]; /**< For x, y and z, as far as the resource has them. */
    weir_filter filter;           /**< Between texels. */
    weir_filter mip_filter;       /**< Between the levels of `mipmap`. */
    weir_read_mode read_mode;     /**< For integer formats of 8 or 16 bits. */
    /** What ::WEIR_ADDRESS_BORDER reads: RGBA as a fetch returns it, so whole for integer reads. */
    float border_color[4];
    uint32_t is_srgb;        /**< Decode colour to linear light. Always so for an sRGB format. */
    uint32_t is_seamless;    /**< Filter across the edges of a cubemap's faces. */
    float mip_bias;          /**< Added to the level of detail. */
    float min_lod;           /**< The finest level of detail, counted from `first_level`. */
    float max_lod;           /**< The coarsest. Zero: no limit. For one level, set `num_levels`. */
    uint32_t max_anisotropy; /**< Up to 16, for gradient fetches from a mipmap. Default: 1. */
    uint32_t first_level;    /**< View: the level of `mipmap` that is level 0 of the texture. */
    uint32_t num_levels;     /**< View: levels. Default: the rest. */
    uint32_t first_layer;    /**< View: the first layer, or cube. */
    uint32_t num_layers;     /**< View: layers, or cubes. Default: the rest. */
} weir_texture_options;

/** Makes a `weir_texture_options *` from designated initializers. */
#define WEIR_TEXTURE_OPTIONS(...) WEIR_OPTIONS(weir_texture_options, __VA_ARGS__)

/** How to create a surface. */
typedef struct weir_surface_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t reserved;    /**< Zero. */
    const char *label;    /**< Names the handle in errors. Copied. */
    weir_array *array;    /**< An array or level with `is_surface_load_store`. It is retained. */
} weir_surface_options;

/** Makes a `weir_surface_options *` from designated initializers. */
#define WEIR_SURFACE_OPTIONS(...) WEIR_OPTIONS(weir_surface_options, __VA_ARGS__)

/**
 * Creates a texture. Texel (i, j) is centred on (i + 0.5, j + 0.5).
 *
 * A linear texture has no sampler, so it takes no filter, address mode or normalized coordinates.
 * Over an array or a mipmap, `format` and `num_channels` read its bits as another format of the
 * same element size. A BC format reads each uint32 x 2 or x 4 texel as a block of 4 x 4.
 * The start and the pitch of texels in a buffer must be aligned as ::weir_device_info says.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT The hardware would ignore or garble an option.
 */
WEIR_API weir_status weir_texture_create(weir_context *context, const weir_texture_options *options,
                                         weir_texture **out);

/** Returns the id that kernels see (a `CUtexObject`), or 0 if `texture` is not a texture. */
WEIR_API uint64_t weir_texture_get_id(const weir_texture *texture);

/** Gives options that create an equal texture. Their label and resource are borrowed from it. */
WEIR_API weir_status weir_texture_get_options(const weir_texture *texture,
                                              weir_texture_options *options);

/** Describes the texels that the texture sees. */
WEIR_API weir_status weir_texture_get_info(const weir_texture *texture, weir_texel_info *info);

/** Creates a surface. */
WEIR_API weir_status weir_surface_create(weir_context *context, const weir_surface_options *options,
                                         weir_surface **out);

/** Returns the id that kernels see (a `CUsurfObject`), or 0 if `surface` is not a surface. */
WEIR_API uint64_t weir_surface_get_id(const weir_surface *surface);

/** Gives options that create an equal surface. Their label and array are borrowed from it. */
WEIR_API weir_status weir_surface_get_options(const weir_surface *surface,
                                              weir_surface_options *options);

/** Describes the texels of the surface's array. */
WEIR_API weir_status weir_surface_get_info(const weir_surface *surface, weir_texel_info *info);

/** Returns the mode's name, or NULL if `mode` is not one. */
WEIR_API const char *weir_address_mode_name(weir_address_mode mode);
/** Finds an address mode by name. */
WEIR_API weir_status weir_address_mode_from_name(const char *name, weir_address_mode *out);
/** Returns the filter's name, or NULL if `filter` is not one. */
WEIR_API const char *weir_filter_name(weir_filter filter);
/** Finds a filter by name. */
WEIR_API weir_status weir_filter_from_name(const char *name, weir_filter *out);
/** Returns the mode's name, or NULL if `mode` is not one. */
WEIR_API const char *weir_read_mode_name(weir_read_mode mode);
/** Finds a read mode by name. */
WEIR_API weir_status weir_read_mode_from_name(const char *name, weir_read_mode *out);

#endif
