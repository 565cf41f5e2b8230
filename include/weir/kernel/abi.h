/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What compiled kernel files and the library agree on. Programs do not use these types, but their
 * binaries hold them, so fields are only ever added at the end.
 */
#ifndef WEIR_KERNEL_ABI_H
#define WEIR_KERNEL_ABI_H

#include <stdint.h>

#define WEIR_KERNELS_VERSION 2

/* Whom a thread of the CPU device waits for, and what `which` then means. */
typedef enum weir_cpu_scope {
    WEIR_CPU_YIELD = 0,  /* Nobody: the block's other threads only get a turn. */
    WEIR_CPU_LANES = 1,  /* The lanes of its warp in the mask `which`. */
    WEIR_CPU_ACTIVE = 2, /* Those lanes of its warp that come to such a wait too. */
    WEIR_CPU_TILE = 3,   /* Its group of `which` warps. */
    WEIR_CPU_BLOCK = 4,  /* Its block, at the barrier on line `which`, or at any if that is 0. */
    WEIR_CPU_GRID = 5    /* Every block of a cooperative launch. */
} weir_cpu_scope;

/* What the threads brought to a wait. It is valid until the thread waits again. */
typedef struct weir_cpu_votes {
    uint32_t lanes;       /* In a warp: a mask of all lanes whose waits ended together. */
    uint32_t num_threads; /* In a block: those that came, */
    uint32_t num_true;    /* and those whose value was not zero. */
    uint32_t reserved;
    uint64_t values[32]; /* In a warp: by lane. */
} weir_cpu_votes;

/* One block of a launch on the CPU device. */
typedef struct weir_cpu_block {
    uint32_t grid_size[3];
    uint32_t block_size[3];
    uint32_t block_index[3];
    uint32_t sm;
    void (*trap)(void); /* Faults the context. Does not return. */
    uint64_t (*time_ns)(void);
    void (*sleep_ns)(uint64_t nanoseconds);
    void *const *globals; /* The module's, by their index. */
    uint32_t cluster_size[3];
    uint32_t reserved;
    /*
     * run_block() takes the threads in order from this rank on, and returns after the first that
     * has waited. Each later one then gets a call of its own, with `has_waited` set.
     */
    uint32_t first_thread;
    uint32_t has_waited;
    const weir_cpu_votes *(*wait)(weir_cpu_scope scope, uint32_t which, uint64_t value,
                                  uint32_t thread);
    void (*skip_barriers)(void); /* A thread has come to the kernel's closing brace. */
    /* Both stay valid for the calling host thread until the module is unloaded. */
    void *dynamic_shared;
    void *(*new_shared)(uint64_t size);
    void (*fail_assert)(const char *text, const char *file, uint32_t line); /* Does not return. */
    uint64_t is_cooperative;
} weir_cpu_block;

/* For `index`: the kernels use the variable where it is, so the module gets no copy. */
#define WEIR_CPU_IN_PLACE UINT64_MAX

typedef struct weir_cpu_global {
    const void *initial;
    uint64_t size;
    uint64_t index; /* Among the globals of its file. */
} weir_cpu_global;

/* A kernel, or else a global. */
typedef struct weir_cpu_kernel {
    struct weir_cpu_kernel *next;
    const char *name;
    void (*run_block)(const weir_cpu_block *block, void **args);
    const uint32_t *param_sizes;   /* Ends with a zero. */
    const weir_cpu_global *global; /* NULL for a kernel. */
    /* From version 2 on. Zero where the kernel's source sets none. */
    uint32_t max_block_threads;
    uint32_t cluster_size[3];
} weir_cpu_kernel;

struct weir_kernels {
    uint64_t version;
    const void *fatbin;
    weir_cpu_kernel *const *cpu_kernels; /* Version 1: the head of a list. Later NULL. */
    /* From version 2 on. A shared object for the CPU device, or NULL. */
    const void *cpu_image;
    uint64_t cpu_image_bytes;
    /* The kernels of each half, as src/compile/code.h describes. */
    const char *gpu_listing;
    const char *cpu_listing;
};

typedef enum weir_cpu_shape {
    WEIR_CPU_1D = 0,
    WEIR_CPU_2D = 1,
    WEIR_CPU_3D = 2,
    WEIR_CPU_1D_LAYERED = 3,
    WEIR_CPU_2D_LAYERED = 4,
    WEIR_CPU_CUBE = 5,
    WEIR_CPU_CUBE_LAYERED = 6
} weir_cpu_shape;

typedef enum weir_cpu_fetch_mode {
    WEIR_CPU_FETCH_PLAIN = 0,
    WEIR_CPU_FETCH_INDEX = 1,
    WEIR_CPU_FETCH_LOD = 2,
    WEIR_CPU_FETCH_GRAD = 3,
    WEIR_CPU_FETCH_GATHER = 4
} weir_cpu_fetch_mode;

typedef struct weir_cpu_fetch {
    weir_cpu_shape shape;
    weir_cpu_fetch_mode mode;
    float at[3];
    int32_t index; /* The element, the layer, or the channel to gather. */
    float lod;
    float ddx[3];
    float ddy[3];
} weir_cpu_fetch;

/* On the CPU device a texture id is the address of one of these. */
typedef struct weir_cpu_texture {
    /* Gives four floats or four integers, as the texture's format and read mode say. */
    void (*fetch)(const struct weir_cpu_texture *texture, const weir_cpu_fetch *fetch, void *out);
} weir_cpu_texture;

/* On the CPU device a surface id is the address of one of these. */
typedef struct weir_cpu_surface {
    /* Finds element `x` of `size` bytes, or NULL outside. `z` is the slice, layer or face. */
    void *(*locate)(const struct weir_cpu_surface *surface, weir_cpu_shape shape, int32_t x,
                    int32_t y, int32_t z, uint32_t size);
    uint32_t extent[3]; /* The bytes of a row, the rows, and the slices. */
    uint32_t reserved;
} weir_cpu_surface;

#endif
