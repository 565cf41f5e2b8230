/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * OpenGL buffers, textures and renderbuffers as weir buffers, arrays and mipmaps. Neither this
 * header nor the library needs OpenGL's.
 *
 * Make every call here with the OpenGL context current. A resource's *OpenGL thread* is the one
 * that registered it, or that last mapped it. weir itself unmaps and unregisters it on no other.
 *
 * A map gives a handle that *owns* the mapping, as do the slices, levels, textures and surfaces
 * made of it, and the graphs, executables, graph launches and weir_keep() calls that hold one of
 * those. Other queued work is no owner. The unmap happens once, at the first of these:
 *
 * - In weir_gl_unmap(), whoever still owns the mapping.
 * - In the weir_release() of the last owner, if that is a buffer, array, mipmap, texture or surface
 *   and is released on the OpenGL thread.
 * - After the last owner has gone in any other way: in the OpenGL thread's next `weir_gl_` call.
 *
 * An unmap does not wait. The device runs the OpenGL commands that follow it after all work on the
 * mapping that was enqueued before it, in any stream. OpenGL must not use a mapped object.
 *
 * Maps, unmaps and work on a mapping go to the device at once, with all that they depend on, and
 * have the limits that weir_stream_get_native() describes.
 */
#ifndef WEIR_GL_H
#define WEIR_GL_H

#include <weir/base.h>

/**
 * An OpenGL object that is registered with CUDA. Its mappings keep it registered, so it may be
 * released first. Unregistering waits for the whole device, so no release does it: see
 * weir_gl_collect() and weir_gl_finish().
 */
typedef struct weir_gl_resource weir_gl_resource;

/** What work does with a mapping. The driver does not check it. */
typedef enum weir_gl_access {
    WEIR_GL_READ_WRITE = 0,   /**< Anything. */
    WEIR_GL_READ_ONLY = 1,    /**< It does not write. */
    WEIR_GL_WRITE_DISCARD = 2 /**< It overwrites all, so the contents are undefined after a map. */
} weir_gl_access;

/** How to register an OpenGL object. */
typedef struct weir_gl_options {
    uint32_t struct_size;  /**< `sizeof` this struct. */
    weir_gl_access access; /**< Default: ::WEIR_GL_READ_WRITE. */
    const char *label;     /**< Names the resource and its mappings in errors. Copied. */
    /** For an image: allow surfaces, and so also clears, packed pixels and mip generation. */
    uint32_t is_surface_load_store;
    uint32_t is_gather; /**< For a 2D image: allow gather fetches. */
} weir_gl_options;

/** Makes a `weir_gl_options *` from designated initializers. */
#define WEIR_GL_OPTIONS(...) WEIR_OPTIONS(weir_gl_options, __VA_ARGS__)

/** One resource of a weir_gl_map(). Just one of the three pointers says where its handle goes. */
typedef struct weir_gl_mapping {
    weir_gl_resource *resource; /**< What to map. */
    weir_buffer **buffer;       /**< For a buffer. */
    weir_array **array;         /**< For level 0 of an image, with all its layers or faces. */
    weir_mipmap **mipmap;       /**< For all levels of a texture. */
} weir_gl_mapping;

/** Expands to the `mappings, num_mappings` of a weir_gl_map(), in C. */
#define WEIR_GL_MAPPINGS(...) WEIR_LIST_(weir_gl_mapping, __VA_ARGS__)

/**
 * Registers the buffer object `name`, which has its storage already. Can wait for the device.
 *
 * @retval WEIR_ERR_UNSUPPORTED This is the CPU device.
 * @retval WEIR_ERR_INVALID_STATE No OpenGL context of this GPU is current.
 */
WEIR_API weir_status weir_gl_register_buffer(weir_context *context, uint32_t name,
                                             const weir_gl_options *options,
                                             weir_gl_resource **out);

/**
 * Registers a texture or a renderbuffer, as weir_gl_register_buffer() does a buffer. Can wait for
 * the device.
 *
 * `target` is `GL_TEXTURE_2D`, `GL_TEXTURE_RECTANGLE`, `GL_TEXTURE_3D`, `GL_TEXTURE_2D_ARRAY`,
 * `GL_TEXTURE_CUBE_MAP` or `GL_RENDERBUFFER`. The format has 1, 2 or 4 channels of 8, 16 or 32
 * bits. A normalized one such as `GL_RGBA8` maps as its integers: see ::WEIR_READ_NORMALIZED.
 *
 * The driver lets only copies reach a cube map. Textures on one, and `is_surface_load_store`, are
 * refused with ::WEIR_ERR_UNSUPPORTED.
 */
WEIR_API weir_status weir_gl_register_image(weir_context *context, uint32_t name, uint32_t target,
                                            const weir_gl_options *options, weir_gl_resource **out);

/**
 * Maps several resources with one driver call: all of them, or after a failure none. Work on the
 * handles, in any stream, runs after the OpenGL commands and the work in `stream` that came before.
 * Each map gives new handles, whose addresses may differ from the last. A list has at most 65,535.
 *
 * @retval WEIR_ERR_INVALID_STATE A resource is mapped already.
 * @retval WEIR_ERR_CAPTURE The stream is being captured, and still is. Map around the launch.
 */
WEIR_API weir_status weir_gl_map(weir_stream *stream, const weir_gl_mapping *mappings,
                                 size_t num_mappings);

/** weir_gl_map() for one buffer. */
WEIR_API weir_status weir_gl_map_buffer(weir_stream *stream, weir_gl_resource *resource,
                                        weir_buffer **out);

/** weir_gl_map() for level 0 of one image. */
WEIR_API weir_status weir_gl_map_array(weir_stream *stream, weir_gl_resource *resource,
                                       weir_array **out);

/**
 * weir_gl_map() for all levels of one texture. The driver may give a texture that has some of its
 * levels all of them, so bound what a texture samples with its `num_levels`.
 */
WEIR_API weir_status weir_gl_map_mipmap(weir_stream *stream, weir_gl_resource *resource,
                                        weir_mipmap **out);

/**
 * Unmaps resources now, in stream order: all of them, or after a failure none. Their handles must
 * still be released. New work on those, and the launch of an executable that uses one, is refused
 * with ::WEIR_ERR_INVALID_STATE. weir cannot refuse what it does not see: raw work on an address,
 * an id or a native handle, such as that of weir_graph_get_native().
 *
 * @retval WEIR_ERR_INVALID_STATE One is not mapped, or is in a graph that other code captured.
 * @retval WEIR_ERR_CAPTURE The stream is being captured, and still is.
 * @retval WEIR_ERR_BUSY The driver failed to record the end of another stream's work on a mapping,
 *         and that work has not ended.
 */
WEIR_API weir_status weir_gl_unmap(weir_stream *stream, weir_gl_resource *const *resources,
                                   size_t num_resources);

/**
 * Does what was left for this thread: unmaps the mappings that have no owner, and unregisters
 * released resources if weir has nothing in flight on the device. Can wait only in the latter,
 * for the work of other CUDA code. The other calls here do all this too.
 */
WEIR_API weir_status weir_gl_collect(weir_context *context);

/**
 * Waits as weir_context_trim() does, and then leaves nothing for weir_gl_collect() to do. Call it
 * after releasing resources, before their OpenGL objects or context are deleted. A weir context can
 * end without it, but what was left then stays mapped or registered in the driver.
 */
WEIR_API weir_status weir_gl_finish(weir_context *context);

#endif
