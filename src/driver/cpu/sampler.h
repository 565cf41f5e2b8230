/* What a kernel's texture fetches run. A sampler never changes, so they take no lock. */
#ifndef WEIR_DRIVER_CPU_SAMPLER_H
#define WEIR_DRIVER_CPU_SAMPLER_H

#include "driver/cpu/array.h"

typedef struct cpu_sampler cpu_sampler;

struct cpu_sampler {
    weir_cpu_texture base;
    void (*sample)(const cpu_sampler *sampler, const cpu_image *level, const float at[3],
                   cpu_texel *out);
    cpu_decode_fn decode;
    cpu_texel blank; /* Supplies the channels that the format lacks. */
    cpu_texel border;
    CUaddress_mode address_modes[3];
    unsigned num_axes;
    bool is_normalized;
    bool is_linear;
    bool is_mip_linear;
    float lod_bias;
    float min_lod;
    float max_lod;
    unsigned num_levels;
    cpu_image levels[CPU_MAX_LEVELS]; /* Their bytes are borrowed, as on a GPU. */
};

/* Checks `options`, and completes a sampler that has its levels and its number of axes. */
CUresult weir__cpu_sampler_init(cpu_sampler *sampler, const CUDA_TEXTURE_DESC *options);

#endif
