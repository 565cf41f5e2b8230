/* Runs a batch of fetches through a driver table, so that two devices can be given the same one. */
#ifndef WEIR_TESTS_TEXTURE_TRIAL_H
#define WEIR_TESTS_TEXTURE_TRIAL_H

#include <stdbool.h>

#include "driver/driver.h"
#include "trial_probe.h"

typedef struct trial_device {
    const weir__driver *cu;
    CUcontext context;
    CUstream stream;
    CUmodule module;
    CUfunction kernel;
} trial_device;

typedef struct trial {
    CUDA_ARRAY3D_DESCRIPTOR array;
    CUDA_TEXTURE_DESC options;
    CUDA_RESOURCE_VIEW_DESC view; /* None if its width is zero. */
    weir_cpu_shape shape;
    weir_cpu_fetch_mode mode;
    uint32_t num_levels; /* Zero for a plain array. */
    uint32_t block_bytes;
    uint32_t block_size; /* 4 if compressed, and otherwise 1. */
    uint32_t is_integer;
} trial;

typedef union trial_texel {
    float f[4];
    uint32_t u[4];
} trial_texel;

void trial_open(trial_device *device, const weir__driver *cu);
void trial_close(trial_device *device);

/* The size of all the levels, packed one after another. */
size_t trial_bytes(const trial *what);

/* Fills an array with `bytes`, and fetches from it. Returns the refusal of a create, if any. */
CUresult trial_run(const trial_device *device, const trial *what, const void *bytes,
                   const trial_probe *probes, uint32_t count, trial_texel *out);

#endif
