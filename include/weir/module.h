/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Modules, their kernels and globals, and launches. */
#ifndef WEIR_MODULE_H
#define WEIR_MODULE_H

#include <weir/base.h>
#include <weir/source.h>

/** Kernels for both devices. The CMake function `weir_add_kernels` defines one and its header. */
typedef struct weir_kernels weir_kernels;

/** What to load. Set exactly one of `kernels`, `source`, `image` and `path`. */
typedef struct weir_module_options {
    uint32_t struct_size;        /**< `sizeof` this struct. */
    uint32_t reserved;           /**< Zero. */
    const char *label;           /**< Names the handle in errors. Copied. */
    const weir_kernels *kernels; /**< From `weir_add_kernels`. */
    const void *image;           /**< A cubin, a fatbin, or PTX that ends in NUL. GPU only. */
    const char *path;            /**< A file that holds one of those. GPU only. */
    const weir_source *source;   /**< Text to compile. */
} weir_module_options;

/** Makes a `weir_module_options *` from designated initializers. */
#define WEIR_MODULE_OPTIONS(...) WEIR_OPTIONS(weir_module_options, __VA_ARGS__)

/** A size along three axes. A zero `y` or `z` means one. */
typedef struct weir_dim3 {
    uint32_t x; /**< The axis that varies fastest. */
    uint32_t y; /**< The second axis. */
    uint32_t z; /**< The third axis. */
} weir_dim3;

/** How to launch a kernel. Set `grid` or `threads`. With neither, one block runs. */
typedef struct weir_launch_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    weir_dim3 grid;       /**< Blocks. */
    /** Threads to cover with whole blocks. The kernel must skip those past the end, also if 0. */
    weir_dim3 threads;
    /** Threads in a block. Default: 256 (or 32 x 8) with `threads`, and 1 without. */
    weir_dim3 block;
    const char *label; /**< Names the graph node. Copied. Default: the kernel's name. */
    /** Dynamic shared memory for each block, up to the kernel's `max_shared_bytes`. */
    uint32_t shared_bytes;
    /**
     * Blocks in a cluster. `grid` still counts blocks, and must be a multiple of this along each
     * axis; `threads` is covered with whole clusters. Default: the kernel's own, or no clusters.
     */
    weir_dim3 cluster;
    /** All blocks run at once, and so may wait for each other. See weir_kernel_get_occupancy(). */
    uint32_t is_cooperative;
    uint32_t reserved; /**< Zero. */
} weir_launch_options;

/** Makes a `weir_launch_options *` from designated initializers. */
#define WEIR_LAUNCH_OPTIONS(...) WEIR_OPTIONS(weir_launch_options, __VA_ARGS__)

/** What a kernel needs, and its limits on its device. Set `struct_size` before asking. */
typedef struct weir_kernel_info {
    uint32_t struct_size;   /**< `sizeof` this struct. */
    uint32_t num_registers; /**< For each thread. Zero on the CPU device. */
    uint32_t local_bytes;   /**< Local memory for each thread. Zero on the CPU device. */
    uint32_t
        static_shared_bytes;   /**< Shared memory that its code declares. Zero on the CPU device. */
    uint32_t max_shared_bytes; /**< The most that a launch can add to that. */
    uint32_t max_block_threads; /**< The largest block. */
    weir_dim3 cluster;          /**< The cluster that its code requires, or zeroes. */
} weir_kernel_info;

/** How much of a launch can run at once. Set `struct_size` before asking. */
typedef struct weir_occupancy {
    uint32_t struct_size;   /**< `sizeof` this struct. */
    uint32_t num_sms;       /**< Those of the stream's partition, or else of the device. */
    uint32_t blocks_per_sm; /**< Blocks that fit one SM. */
    uint32_t max_blocks;    /**< Blocks that fit all of them: the largest cooperative grid. */
    uint32_t max_clusters;  /**< Clusters that fit all of them. Zero for a launch without any. */
    uint32_t max_cluster_blocks; /**< The largest cluster. Zero on a device without clusters. */
} weir_occupancy;

/** One kernel argument. Build it with the makers below; its fields are private. */
typedef struct weir_arg {
    uint32_t kind;       /**< Which maker made it. */
    uint32_t size;       /**< Bytes that the kernel receives. */
    const void *pointer; /**< The handle, or the value's bytes. */
    uint64_t bits;       /**< A scalar, or an offset. */
} weir_arg;

/** Expands to the `args, num_args` of a launch. For no arguments, write `NULL, 0`. */
#define WEIR_ARGS(...) WEIR_LIST_(weir_arg, __VA_ARGS__)

/** A pointer to the start of a buffer. The work retains the buffer. */
WEIR_API weir_arg weir_arg_buffer(weir_buffer *buffer);
/** A pointer into a buffer. The work retains the buffer. */
WEIR_API weir_arg weir_arg_buffer_at(weir_buffer *buffer, size_t offset_bytes);
/** A `weir_tex` or `cudaTextureObject_t`. The work retains the texture. */
WEIR_API weir_arg weir_arg_texture(weir_texture *texture);
/** A `weir_surf` or `cudaSurfaceObject_t`. The work retains the surface. */
WEIR_API weir_arg weir_arg_surface(weir_surface *surface);
/** Any plain value, such as a struct. The launch copies it before it returns. */
WEIR_API weir_arg weir_arg_value(const void *value, size_t size);
WEIR_API weir_arg weir_arg_i32(int32_t value);  /**< An `int32_t`. */
WEIR_API weir_arg weir_arg_u32(uint32_t value); /**< A `uint32_t`. */
WEIR_API weir_arg weir_arg_i64(int64_t value);  /**< An `int64_t`. */
WEIR_API weir_arg weir_arg_u64(uint64_t value); /**< A `uint64_t`, or a null pointer. */
WEIR_API weir_arg weir_arg_f32(float value);    /**< A `float`. */
WEIR_API weir_arg weir_arg_f64(double value);   /**< A `double`. */

/**
 * Loads a module and all its kernels, so that no launch has to.
 *
 * The driver can do that only on an idle device, so this call needs a quiet moment. Waits for
 * one, and after a second makes one: streams then hold their new work until the running work has
 * ended. It also waits for the compiler, if it has `source` that is not in the cache.
 *
 * @retval WEIR_ERR_UNSUPPORTED The code cannot run on this device, or its compiler is missing.
 * @retval WEIR_ERR_COMPILE The detail has the first errors, and weir_compiler_log() has all.
 */
WEIR_API weir_status weir_module_create(weir_context *context, const weir_module_options *options,
                                        weir_module **out);

/** Gets a module, which it must release. After a failure that is NULL, and weir_last_error() says
 * why. */
typedef void (*weir_module_fn)(weir_status status, weir_module *module, void *data);

/**
 * weir_module_create() in the loop's context, without waiting. If the call succeeds, `done` is
 * called once, on the loop, which runs until then. `image` must stay valid until then too.
 */
WEIR_API weir_status weir_module_load(weir_loop *loop, const weir_module_options *options,
                                      weir_module_fn done, void *data);

/**
 * Finds a kernel by its symbol, or by its name in the source: "maths::sum<float, 128>", or with
 * parameters for an overload, "scale(float*, int)". The kernel retains the module. Can wait with a
 * driver older than CUDA 12.4, which loads the kernels of an `image` or a `path` only here, and
 * knows only their symbols.
 *
 * @retval WEIR_ERR_NOT_FOUND The module has no such kernel. The detail lists the closest.
 * @retval WEIR_ERR_INVALID_ARGUMENT Several kernels have that name. The detail lists them.
 */
WEIR_API weir_status weir_module_get_kernel(weir_module *module, const char *name,
                                            weir_kernel **out);

/**
 * Gives a module's `WEIR_GLOBAL`, or its `__device__` or `__constant__` variable, as a buffer that
 * retains the module. Each module has its own, which starts with the value in the source. The name
 * may have namespaces: "filters::weights".
 *
 * @retval WEIR_ERR_NOT_FOUND The module has no such global.
 */
WEIR_API weir_status weir_module_get_global(weir_module *module, const char *name,
                                            weir_buffer **out);

/** Describes a kernel. Never reaches the driver. */
WEIR_API weir_status weir_kernel_get_info(const weir_kernel *kernel, weir_kernel_info *info);

/**
 * Says how much of a launch with these options could run at once in `stream`, or on the whole
 * device if that is NULL. The answer depends on the block, the shared memory and the cluster, and
 * not on the grid. Enqueues nothing.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT weir_launch() would refuse the shape.
 * @retval WEIR_ERR_UNSUPPORTED The device has no clusters, or no cooperative launches.
 */
WEIR_API weir_status weir_kernel_get_occupancy(weir_kernel *kernel, weir_stream *stream,
                                               const weir_launch_options *options,
                                               weir_occupancy *occupancy);

/**
 * Launches a kernel. The work retains the kernel and every handle among its arguments, of which
 * there may be 128, in 4 KiB. Can wait if the kernel has more `local_bytes` than any launched
 * before it, for the driver to enlarge its stacks.
 *
 * @retval WEIR_ERR_INVALID_ARGUMENT The count, a size or a type of the arguments is not the
 *         kernel's. A driver older than CUDA 12.4 cannot tell, and there they go unchecked. Or
 *         the shape is over a limit, which the detail names.
 * @retval WEIR_ERR_UNSUPPORTED The device has no clusters, or no cooperative launches.
 */
WEIR_API weir_status weir_launch(weir_stream *stream, weir_kernel *kernel,
                                 const weir_launch_options *options, const weir_arg *args,
                                 size_t num_args);

#endif
