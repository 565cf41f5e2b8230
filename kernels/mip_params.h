/* What the library and the mip kernels agree on. */
#ifndef WEIR_KERNELS_MIP_PARAMS_H
#define WEIR_KERNELS_MIP_PARAMS_H

#include <stdint.h>

enum {
    WEIR__MIP_THREADS = 256,
    WEIR__MIP_MAX_STEPS = 10,
    /* The most that a block of a tiles kernel may need of the first level that it builds. */
    WEIR__MIP_TILE_TEXELS = 1024,
    /* A block of an even kernel takes a square of patches, which this many steps halve to one. */
    WEIR__MIP_SHARED_STEPS = 4,
    WEIR__MIP_EVEN_THREADS = 128,
    /* The patches of a block of a direct kernel, which has a thread for each. */
    WEIR__MIP_DIRECT_ACROSS = 16,
    WEIR__MIP_DIRECT_DOWN = 8,
    /* Sums of up to this many bits can be divided as doubles. */
    WEIR__MIP_DOUBLE_BITS = 50,
    /* The `channel_bits` of 10-10-10-2. */
    WEIR__MIP_PACKED_BITS = 10,
    /* The bits of an sRGB code as linear light. */
    WEIR__MIP_LIGHT_BITS = 22,
};

/*
 * The steps that halve a patch of an even kernel to one texel, by a texel's bytes. With a patch of
 * 4 x 4 wide texels, each of a warp's reads and writes would be spread over many of an array's
 * tiles.
 */
#define WEIR__MIP_PATCH_STEPS(bytes) ((bytes) >= 8 ? 1U : 2U)
#define WEIR__MIP_EVEN_STEPS(bytes) (WEIR__MIP_PATCH_STEPS(bytes) + WEIR__MIP_SHARED_STEPS)

/* The texels that a thread of a direct kernel builds, by their bytes. */
#define WEIR__MIP_PATCH_WIDTH(bytes) ((bytes) == 4 ? 2 : 1)
#define WEIR__MIP_PATCH_HEIGHT(bytes) ((bytes) == 16 ? 1 : 2)

/*
 * Common 2D images, unsigned or float and not weighted by alpha, have tiles kernels with their
 * format as constants: X(name, channel_bits, num_channels, sum_bits, is_srgb). Those with texels of
 * 4 bytes or more also have an even and a direct kernel.
 */
#define WEIR__MIP_WIDE(X)                                                                          \
    X(plain, 8, 4, 32, 0)                                                                          \
    X(srgb, 8, 4, WEIR__MIP_DOUBLE_BITS, 1)                                                        \
    X(packed, WEIR__MIP_PACKED_BITS, 4, 32, 0)                                                     \
    X(short4, 16, 4, WEIR__MIP_DOUBLE_BITS, 0)                                                     \
    X(half4, 16, 4, 0, 0)                                                                          \
    X(float1, 32, 1, 0, 0)                                                                         \
    X(float4, 32, 4, 0, 0)
#define WEIR__MIP_NARROW(X) X(r8, 8, 1, 32, 0)

/* How to read a texel and weigh it. */
typedef struct weir__mip_format {
    uint32_t shape; /* A weir_cpu_shape. */
    uint32_t channel_bits;
    uint32_t num_channels;
    uint32_t sum_bits; /* Each kernel sets its own: from 32 to 128, or zero for floats. */
    uint32_t is_signed;
    uint32_t is_snorm;
    uint32_t is_srgb;
    uint32_t is_alpha_weighted;
} weir__mip_format;

/*
 * One launch, which builds `num_steps` levels from a source level. Layers lie along the grid's z.
 */
typedef struct weir__mip_params {
    uint64_t surfaces[WEIR__MIP_MAX_STEPS + 1]; /* The source, then each level to build. */
    uint32_t num_steps;
    uint32_t extent[3]; /* Of one layer of the source. No axis is zero. */
    uint32_t tile[3];   /* For a tiles kernel: each block's share of the last level. */
    weir__mip_format format;
} weir__mip_params;

#endif
