/* Which texels of a level a texel of the next covers, and how much of each. */
#ifndef WEIR_KERNELS_MIP_TAPS_CUH
#define WEIR_KERNELS_MIP_TAPS_CUH

#include "block.cuh"

/* Along one axis. */
typedef struct mip_taps {
    uint32_t count;
    uint32_t first_weight, middle_weight, last_weight;
    uint32_t total;
} mip_taps;

/* Texel `i` of the next level covers texels from `2 * i` on. */
SPECIALIZED mip_taps mip_taps_at(uint32_t extent, uint32_t i) {
    const uint32_t half = extent / 2;
    const mip_taps single = {1, 1, 0, 0, 1};
    const mip_taps even = {2, 1, 1, 0, 2};
    const mip_taps odd = {3, half - i, half, i + 1, extent};
    return extent == 1 ? single : extent % 2 ? odd : even;
}

SPECIALIZED uint64_t mip_weight(mip_taps taps, uint32_t tap) {
    return tap == 0 ? taps.first_weight : tap == 1 ? taps.middle_weight : taps.last_weight;
}

#endif
