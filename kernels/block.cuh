/*
 * Work that a block does together, in phases with a barrier between them.
 *
 * A barrier is slow on the CPU device, so there the block is one lane wide: thread 0 does all of
 * each phase, and the other threads return at once.
 */
#ifndef WEIR_KERNELS_BLOCK_CUH
#define WEIR_KERNELS_BLOCK_CUH

#include <weir/kernel.h>

#ifdef __CUDACC__
#define BLOCK_LANES blockDim.x
#define BLOCK_SHARED __shared__
#define BLOCK_BARRIER() __syncthreads()
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#else
#define BLOCK_LANES 1U
#define BLOCK_SHARED
#define BLOCK_BARRIER() ((void)0)
#define UNROLLED
#define ROLLED
#endif

/* Inlined on both devices, so that arguments that are constants specialize the body. */
#ifdef __CUDACC__
#define SPECIALIZED WEIR_DEVICE
#else
#define SPECIALIZED WEIR_DEVICE __attribute__((always_inline))
#endif

WEIR_DEVICE bool block_has_lane(void) {
    return weir_local_index(0) < BLOCK_LANES;
}

/* One phase: shares the indices below `count` among the lanes. */
#define BLOCK_EACH(i, count)                                                                       \
    ROLLED for (uint32_t i = weir_local_index(0); i < (count); i += BLOCK_LANES)

#endif
