/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Kernels that are compiled at run time. Set `source` in ::weir_module_options. */
#ifndef WEIR_SOURCE_H
#define WEIR_SOURCE_H

#include <weir/base.h>

/** A file that source can `#include`, and that need not be on disk. */
typedef struct weir_header {
    const char *name; /**< As every file includes it: a relative path, without "..". */
    const char *text; /**< UTF-8. */
} weir_header;

/**
 * CUDA C++ without host code, of at most 64 MiB with its headers. NVRTC compiles it for a GPU, and
 * the program `$WEIR_CXX`, or else `c++`, for the CPU device. Results are cached on disk.
 */
typedef struct weir_source {
    uint32_t struct_size; /**< `sizeof` this struct. */
    uint32_t reserved;    /**< Zero. */
    const char *text;     /**< UTF-8. */
    const char *name;     /**< The file's name in the compiler's log. Default: "source.cu". */
    /**
     * NVRTC's options, one argument each. The CPU device uses `-D`, `-U`, `-I`, `-include` and
     * `-std`, and ignores the others.
     */
    const char *const *options;
    size_t num_options;         /**< At most 4,096, as in the other lists. */
    const weir_header *headers; /**< They come before any on disk. */
    size_t num_headers;         /**< Their count. */
    /** Instances of kernel templates to make, such as "maths::sum<float, 128>". */
    const char *const *instances;
    size_t num_instances; /**< Their count. */
} weir_source;

/** Makes a `weir_source *` from designated initializers. */
#define WEIR_SOURCE(...) WEIR_OPTIONS(weir_source, __VA_ARGS__)

/**
 * Gives all that the compiler said, warnings too, for the latest module that this thread made from
 * source, or whose ::weir_module_fn it was given. The text is valid until the next. Never NULL.
 */
WEIR_API const char *weir_compiler_log(void);

#endif
