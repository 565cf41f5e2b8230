/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Statuses, handles and process-wide hooks.
 *
 * Every declaration in weir's headers follows these rules unless its comment says otherwise:
 *
 * - **Ownership.** A handle returned through `out` carries one reference, which the caller
 *   releases. Handles passed in are borrowed, and weir retains those that it goes on using. `*out`
 *   is NULL after a failure. Options, and the strings and lists in them, are read only during the
 *   call.
 * - **Threads.** Any thread may make any call, and the calling thread's CUDA context is left as it
 *   was. Inside a worker step, a ::weir_native_fn or a ::weir_destroy_fn, a call that could reach
 *   the driver is refused with ::WEIR_ERR_WOULD_DEADLOCK.
 * - **Capture.** A call whose first parameter is a stream runs in stream order, or becomes a graph
 *   node while that stream is captured. Getters add no work. No other call disturbs a capture.
 * - **Waiting.** No call waits for the device. An enqueue on a full stream waits for room, but
 *   never on a loop's thread. `docs/loop.md` lists every exception.
 *   One that would wait for a step of its own thread's loop returns ::WEIR_ERR_WOULD_DEADLOCK.
 * - **Failure.** A call that fails never calls the callbacks that it was given. After a fault, each
 *   call that needs the device returns ::WEIR_ERR_CONTEXT_LOST. If the driver fails half-way, a
 *   copy may have written part of its destination, and a capture is left as it was or invalidated.
 *   If it refuses work that was held on the host, that fails the request, as a step would.
 *   A sync that fails has still waited, unless it was refused: see weir_stream_sync().
 */
#ifndef WEIR_BASE_H
#define WEIR_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** @cond */
#ifdef __cplusplus
#define WEIR_API extern "C" __attribute__((visibility("default")))
#else
#define WEIR_API extern __attribute__((visibility("default")))
#endif
/** @endcond */

#define WEIR_VERSION_MAJOR 0 /**< Major version of these headers. */
#define WEIR_VERSION_MINOR 1 /**< Minor version of these headers. */
#define WEIR_VERSION_PATCH 0 /**< Patch version of these headers. */

/**
 * @def WEIR_OPTIONS
 * Makes a pointer to an options struct. Each struct has a shorthand, such as
 * `WEIR_ARRAY_OPTIONS(.width = 64)`. A zero field means its default, and so does a NULL pointer in
 * place of the struct. In C++, name the fields in their order, and use the pointer within the same
 * statement.
 */
#ifdef __cplusplus
/** @cond */
extern "C++" {
template <class T> T *weir_address_(T &&value) {
    return &value;
}
template <class T, size_t N> const T *weir_items_(const T (&items)[N]) {
    return items;
}
template <class T, size_t N> char (&weir_count_(const T (&items)[N]))[N];
}
#define WEIR_LIST_(type, ...)                                                                      \
    weir_items_<type>({__VA_ARGS__}), sizeof(weir_count_<type>({__VA_ARGS__}))
/** @endcond */
#define WEIR_OPTIONS(type, ...) weir_address_(type{.struct_size = sizeof(type), __VA_ARGS__})
#else
/** @cond */
#define WEIR_LIST_(type, ...)                                                                      \
    (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}) / sizeof(type)
/** @endcond */
#define WEIR_OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
#endif

/**
 * @def WEIR_OPTIONS_INIT
 * Initializes any struct with a `struct_size`, in C or C++: `T o = WEIR_OPTIONS_INIT(T);`.
 */
#ifdef __cplusplus
#define WEIR_OPTIONS_INIT(type)                                                                    \
    [] {                                                                                           \
        type weir_options_{};                                                                      \
        weir_options_.struct_size = sizeof(type);                                                  \
        return weir_options_;                                                                      \
    }()
#else
#define WEIR_OPTIONS_INIT(type)                                                                    \
    { .struct_size = sizeof(type) }
#endif

/**
 * Releases a handle variable at the end of its scope: `WEIR_AUTO weir_array *a = NULL;`. To release
 * it sooner use weir_clear(), not weir_release(). Needs GCC or Clang.
 */
#define WEIR_AUTO __attribute__((cleanup(weir_clear), unused))

typedef struct weir_context weir_context;       /**< A device and all that weir keeps for it. */
typedef struct weir_partition weir_partition;   /**< Some of a device's SMs. */
typedef struct weir_stream weir_stream;         /**< An ordered queue of work. */
typedef struct weir_event weir_event;           /**< A point in a stream. */
typedef struct weir_buffer weir_buffer;         /**< Linear memory that the device can reach. */
typedef struct weir_module weir_module;         /**< Loaded device code. */
typedef struct weir_kernel weir_kernel;         /**< One function of a module. */
typedef struct weir_loop weir_loop;             /**< A thread on which callbacks run. */
typedef struct weir_array weir_array;           /**< Texels in the device's own layout. */
typedef struct weir_mipmap weir_mipmap;         /**< A chain of arrays that halve in size. */
typedef struct weir_texture weir_texture;       /**< A way for kernels to sample memory. */
typedef struct weir_surface weir_surface;       /**< A way for kernels to address an array. */
typedef struct weir_graph weir_graph;           /**< Recorded work and its dependencies. */
typedef struct weir_node weir_node;             /**< One operation in a graph. */
typedef struct weir_graph_exec weir_graph_exec; /**< A graph that is ready to launch. */

/** The result of a call. weir_last_error() has the detail. */
typedef enum weir_status {
    WEIR_OK = 0,                   /**< Success. */
    WEIR_ERR_INVALID_ARGUMENT = 1, /**< An argument breaks a rule. Fix the call. */
    WEIR_ERR_INVALID_STATE = 2,    /**< The call does not fit what the handle is doing now. */
    WEIR_ERR_OUT_OF_MEMORY = 3,    /**< Host or device memory ran out. Release some and retry. */
    WEIR_ERR_BUSY = 4,             /**< A limit is reached, or work is unfinished. Retry later. */
    WEIR_ERR_UNSUPPORTED = 5,      /**< This device or driver cannot do it. */
    WEIR_ERR_NO_DEVICE = 6,        /**< The driver or the named device is missing. */
    WEIR_ERR_NOT_FOUND = 7,        /**< Nothing has that name. */
    WEIR_ERR_CAPTURE = 8,          /**< Refused during capture, or the capture was invalidated. */
    WEIR_ERR_WOULD_DEADLOCK = 9,   /**< The call would wait for its own thread. Move it. */
    WEIR_ERR_TIMEOUT = 10,         /**< A deadline passed. */
    WEIR_ERR_CANCELLED = 11,       /**< It was cancelled, or a loop has gone. */
    WEIR_ERR_STEP_FAILED = 12,     /**< For a host step to return when its own work fails. */
    WEIR_ERR_CONTEXT_LOST = 13,    /**< The device faulted. On a GPU, restart the process. */
    WEIR_ERR_FORKED = 14,          /**< This process is a fork of one that used a device. */
    WEIR_ERR_DRIVER = 15,          /**< Any other driver error. */
    WEIR_ERR_COMPILE = 16          /**< A kernel's source has an error. See weir_compiler_log(). */
} weir_status;

/**
 * Tells the owner of `data` that weir has finished with it. Runs exactly once, on any thread. It
 * must not block, and it may call only what a worker step may call.
 */
typedef void (*weir_destroy_fn)(void *data);

/** How to make a handle of something that other code created. NULL borrows it. */
typedef struct weir_wrap_options {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t reserved;    /**< Zero. */
    const char *label;    /**< Names the handle in errors. Copied. */
    /**
     * Called once, after weir's last use of the object, unless the wrap fails. It runs on a thread
     * of weir's, or on one that trims or has run out of memory. The context is current, and unlike
     * other destructors it may call CUDA. A call that waits for the device, as `cuMemFree` does,
     * holds up every thread's launches.
     * Default: borrow. The object must then outlive the handle and all work that uses it.
     */
    weir_destroy_fn destroy;
    void *destroy_data; /**< Passed to `destroy`. */
} weir_wrap_options;

/** Makes a `weir_wrap_options *` from designated initializers. */
#define WEIR_WRAP_OPTIONS(...) WEIR_OPTIONS(weir_wrap_options, __VA_ARGS__)

/** Returns the version of the library in use, such as "0.1.0". */
WEIR_API const char *weir_version(void);

/** Returns the name of a status, such as "WEIR_ERR_BUSY". Never NULL. */
WEIR_API const char *weir_status_name(weir_status status);

/**
 * Describes this thread's latest failure in one line: the call, the handle's label, the field and
 * the rule. Inside a notification it describes that notification's status. The text is valid until
 * the thread's next failing call. Never NULL.
 */
WEIR_API const char *weir_last_error(void);

/** Adds a reference to any handle and returns it. NULL is fine. */
WEIR_API void *weir_retain(void *handle);

/**
 * Drops a reference to any handle. NULL is fine.
 *
 * Legal at any time, in any order and on any thread, the driver's own included: queued work and
 * graphs keep what they use, and what only the driver can destroy is left to a thread of weir's.
 *
 * Two last releases call the driver themselves, though never in a worker step or a destructor. That
 * of a stream ends its open capture, if the mode is strict or the stream is wrapped. That of an
 * OpenGL mapping's last owner unmaps it: see weir/gl.h.
 */
WEIR_API void weir_release(void *handle);

/** Releases the handle in the variable that `variable` points to, and sets it to NULL. */
WEIR_API void weir_clear(void *variable);

/** Returns the label of any handle, or "". The text lives as long as the handle. */
WEIR_API const char *weir_get_label(const void *handle);

/** Returns the context of any handle, borrowed, or NULL for NULL. */
WEIR_API weir_context *weir_get_context(const void *handle);

/**
 * Waits until every context that the program has released, with all its handles, has finished its
 * work and that work's owner callbacks, stopped its threads and given its memory back. Only leak
 * checkers, and programs that need the memory at once, have to call it. A context waits for its
 * loops' pending callbacks, so run those loops first.
 *
 * The driver lets go of a destroyed native graph's handles a little later. So if such a graph is
 * what holds a released context, this gives it half a second, and then takes it to be in use.
 */
WEIR_API void weir_wait_for_teardown(void);

/** Resizes, allocates (`block` is NULL) or frees (`size` is 0) host memory, as `realloc` does. */
typedef void *(*weir_allocator_fn)(void *block, size_t size, void *data);

/**
 * Routes weir's own host allocations through `allocator`, or through libc again if it is NULL.
 * The allocator must be thread-safe. No other thread may be inside weir during this call.
 *
 * @retval WEIR_ERR_INVALID_STATE A block from the previous allocator is still in use.
 */
WEIR_API weir_status weir_set_allocator(weir_allocator_fn allocator, void *data);

/** Receives one failure, on the thread that met it. It must not call weir or CUDA. */
typedef void (*weir_log_fn)(weir_status status, const char *message, void *data);

/**
 * Sends every failure to `log`, also those on weir's own threads, which no call can return. NULL,
 * the default, is silence. Call it before any context exists.
 */
WEIR_API void weir_set_log(weir_log_fn log, void *data);

#endif
