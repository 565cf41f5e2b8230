/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Contexts: a device, its properties, and the memory and threads that weir keeps for it. */
#ifndef WEIR_CONTEXT_H
#define WEIR_CONTEXT_H

#include <weir/base.h>

/** How to create a context. */
typedef struct weir_context_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t is_private;  /**< Use a new CUDA context, not the one shared with the CUDA runtime. */
    const char *label;    /**< Names the handle in errors. Copied. */
    /** "cpu", "cuda:N" or "auto" (a GPU if there is one). Default: `$WEIR_DEVICE`, else "auto". */
    const char *device;
    /** Released memory kept for reuse. Default: 1 GiB. 1 keeps nothing. */
    uint64_t cache_limit_bytes;
    /** Pinned memory that copies of ordinary memory borrow, in turn if need be. Default: 2 GiB. */
    uint64_t staging_limit_bytes;
    /** Threads that copy ordinary memory. Default: three quarters of the cores, at most 12. */
    uint32_t num_copy_threads;
    /** Worker steps that can run at once, and as many native launches. Default: 256. */
    uint32_t max_step_threads;
    /**
     * Driver streams, which streams borrow while they have device work. When all are busy, streams
     * take turns. Each priority above 0 gets an eighth as many. Default: 64.
     */
    uint32_t num_streams;
    /**
     * Use no stream memory operations, for tools that cannot follow those. Fences are then
     * memsets, and gates the driver's host functions.
     */
    uint32_t is_gateless;
    /**
     * Driver executables to make room for now, as the driver can grow its pool of them only on an
     * idle device. Beyond that, a new executable gets its driver graph at the next quiet moment.
     * Default: 48.
     */
    uint32_t num_executables;
    uint32_t reserved; /**< Zero. */
    /**
     * The most that the counter `device_bytes` may reach. A request that needs more, once released
     * memory has been given back, gets ::WEIR_ERR_OUT_OF_MEMORY. Buffers take it in steps of about
     * 32 MiB, and arrays in steps of 2 MiB. Default: none.
     */
    uint64_t device_limit_bytes;
} weir_context_options;

/** Makes a `weir_context_options *` from designated initializers. */
#define WEIR_CONTEXT_OPTIONS(...) WEIR_OPTIONS(weir_context_options, __VA_ARGS__)

/** What a device is and how much it can take. Set `struct_size` before asking. */
typedef struct weir_device_info {
    uint32_t struct_size;             /**< `sizeof` this struct. */
    uint32_t is_cpu;                  /**< This is the built-in CPU device. */
    char device[16];                  /**< "cpu" or "cuda:N", as the `device` option takes it. */
    char name[128];                   /**< The product's name. */
    uint8_t uuid[16];                 /**< The device's unique id. */
    uint64_t memory_bytes;            /**< All of the device's memory. */
    uint32_t driver_version;          /**< The driver's CUDA version: 1000 * major + 10 * minor. */
    uint32_t compute_major;           /**< Compute capability, before the point. */
    uint32_t compute_minor;           /**< Compute capability, after the point. */
    uint32_t num_sms;                 /**< Streaming multiprocessors. */
    uint32_t max_block_threads;       /**< Threads in one block. */
    uint32_t max_shared_bytes;        /**< Shared memory for one block, static and dynamic. */
    uint32_t max_priority;            /**< The highest stream priority that makes a difference. */
    uint32_t texture_alignment_bytes; /**< Of the start of a linear or pitched texture. */
    uint32_t pitch_alignment_bytes;   /**< Of the rows of a pitched texture. */
    uint32_t max_array_1d;            /**< Width of a 1D array. */
    uint32_t max_array_2d[2];         /**< Width and height of a 2D array. */
    uint32_t max_array_3d[3];         /**< Width, height and depth of a 3D array. */
    uint32_t max_mipmap_2d[2];        /**< Width and height of a 2D mipmap. */
    uint32_t reserved;                /**< Zero. */
} weir_device_info;

/** A context's counters at one moment. Set `struct_size` before asking. */
typedef struct weir_context_stats {
    uint32_t struct_size;  /**< `sizeof` this struct. */
    uint32_t busy_streams; /**< Streams with work that is not known to have ended. */
    uint64_t live_handles; /**< Handles that the program or its work holds, the context aside. */
    uint64_t pending_work; /**< Operations that are not known to have ended. */
    uint64_t device_bytes; /**< Device memory that the driver has given for buffers and arrays. */
    uint64_t cached_bytes; /**< Released device and pinned memory that is kept for reuse. */
    uint64_t staged_bytes; /**< Pinned memory that copies have borrowed, or streams keep. */
    uint64_t pinned_bytes; /**< All pinned memory: buffers, in place too, staging and cache. */
    uint64_t wakeups;      /**< How often the context's polling threads have woken. */
    /** Emptied arrays and released modules, which wait for a quiet moment to be destroyed. */
    uint64_t dead_objects;
    /** Failures that no sync or notification reported, and that only the log got. */
    uint64_t unreported_failures;
    /** Times that weir held back all streams until the device had drained, however long it took. */
    uint64_t full_pauses;
    /** What buffers and arrays take of `device_bytes`, cached ones included. The rest is spare. */
    uint64_t used_device_bytes;
} weir_context_stats;

/**
 * Returns the number of GPUs, or 0 without a usable driver. Starts the driver, after which a forked
 * child cannot use weir.
 */
WEIR_API uint32_t weir_count_gpus(void);

/**
 * Creates a context. Every handle made from it retains it. Waits for the device.
 *
 * Calls refuse the handles of another context, but for weir_span_peer() and waits on its events and
 * streams.
 *
 * @retval WEIR_ERR_NO_DEVICE The named GPU or its driver is missing. Or the driver is installed but
 *         broken, which "auto" does not pass over. The detail says which.
 */
WEIR_API weir_status weir_context_create(const weir_context_options *options, weir_context **out);

/** Describes the context's device. */
WEIR_API weir_status weir_context_get_info(const weir_context *context, weir_device_info *info);

/** Reads any `CUdevice_attribute`. The CPU device knows only those that weir itself reads. */
WEIR_API weir_status weir_context_get_attribute(weir_context *context, int attribute, int *value);

/** Reads the context's counters. Never reaches the driver. */
WEIR_API weir_status weir_context_get_stats(weir_context *context, weir_context_stats *stats);

/**
 * Writes what each busy stream is waiting for, and the live handles, with their labels, as lines of
 * text for people to read. Never reaches the driver, so it works on any thread of a stuck service.
 *
 * As snprintf() does, it writes at most `size` bytes, the last of which is NUL. `length` may be
 * NULL, and gets the length of the whole text.
 */
WEIR_API weir_status weir_context_describe(weir_context *context, char *text, size_t size,
                                           size_t *length);

/** Returns ::WEIR_ERR_CONTEXT_LOST once the device has faulted. Never reaches the driver. */
WEIR_API weir_status weir_context_get_status(weir_context *context);

/**
 * Waits for all that weir has queued on the context's streams. Each stream keeps its status for
 * its own next sync or notification. Work that is being captured is not queued, so captures go on.
 * It does not wait for the token of a step that has timed out or was cancelled.
 *
 * It has waited also if it returns ::WEIR_ERR_CONTEXT_LOST. Any other failure is one of the
 * refusals of weir_stream_sync().
 */
WEIR_API weir_status weir_context_sync(weir_context *context);

/** Gives all cached memory back to the driver. Waits for the device. */
WEIR_API weir_status weir_context_trim(weir_context *context);

#endif
