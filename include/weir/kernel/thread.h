/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * A kernel thread's place in its launch, atomics, time and faults. Include weir/kernel.h. */
#ifndef WEIR_KERNEL_THREAD_H
#define WEIR_KERNEL_THREAD_H

#include <weir/kernel/define.h>

#ifdef WEIR_IN_KERNELS_

/** @cond */
#define WEIR_AXIS_(v) (axis == 0 ? (v).x : axis == 1 ? (v).y : (v).z)
/** @endcond */

/** The thread's index in its block, along axis 0, 1 or 2. */
WEIR_DEVICE uint32_t weir_local_index(int axis) {
    return WEIR_AXIS_(threadIdx);
}

/** The block's index in the grid. */
WEIR_DEVICE uint32_t weir_block_index(int axis) {
    return WEIR_AXIS_(blockIdx);
}

/** Threads in a block. */
WEIR_DEVICE uint32_t weir_block_size(int axis) {
    return WEIR_AXIS_(blockDim);
}

/** Blocks in the grid. */
WEIR_DEVICE uint32_t weir_grid_size(int axis) {
    return WEIR_AXIS_(gridDim);
}

/** Blocks in a cluster: one, in a launch without clusters. */
WEIR_DEVICE uint32_t weir_cluster_size(int axis) {
#if !defined(__CUDACC__)
    return weir::cpu::block->cluster_size[axis];
#elif __CUDA_ARCH__ >= 900
    uint3 size;
    asm("mov.u32 %0, %%cluster_nctaid.x;" : "=r"(size.x));
    asm("mov.u32 %0, %%cluster_nctaid.y;" : "=r"(size.y));
    asm("mov.u32 %0, %%cluster_nctaid.z;" : "=r"(size.z));
    return WEIR_AXIS_(size);
#else
    (void)axis;
    return 1;
#endif
}

/** The thread's column in the whole launch. */
WEIR_DEVICE uint32_t weir_thread_x(void) {
    return weir_block_index(0) * weir_block_size(0) + weir_local_index(0);
}

/** The thread's row in the whole launch. */
WEIR_DEVICE uint32_t weir_thread_y(void) {
    return weir_block_index(1) * weir_block_size(1) + weir_local_index(1);
}

/** The thread's slice in the whole launch. */
WEIR_DEVICE uint32_t weir_thread_z(void) {
    return weir_block_index(2) * weir_block_size(2) + weir_local_index(2);
}

/** The SM that runs the thread. The numbers need not be contiguous. */
WEIR_DEVICE uint32_t weir_sm_index(void) {
#ifdef __CUDACC__
    uint32_t sm;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    return sm;
#else
    return weir::cpu::block->sm;
#endif
}

/** Adds to `*counter` atomically, and returns what it held. */
WEIR_DEVICE uint32_t weir_atomic_add(uint32_t *counter, uint32_t amount) {
    return atomicAdd(counter, amount);
}

/** Reads a word that the host or another kernel may be writing. */
WEIR_DEVICE uint32_t weir_atomic_load(const uint32_t *word) {
#ifdef __CUDACC__
    return *(const volatile uint32_t *)word;
#else
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
#endif
}

/** The device's clock, in nanoseconds from an arbitrary start. */
WEIR_DEVICE uint64_t weir_time_ns(void) {
#ifdef __CUDACC__
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
#else
    return weir::cpu::block->time_ns();
#endif
}

/** Keeps the thread in the kernel for at least this long. */
WEIR_DEVICE void weir_sleep_ns(uint64_t nanoseconds) {
#ifdef __CUDACC__
    for (uint64_t start = weir_time_ns(); weir_time_ns() - start < nanoseconds;)
        __nanosleep(200);
#else
    weir::cpu::block->sleep_ns(nanoseconds);
#endif
}

/** Faults. The context is lost. */
WEIR_DEVICE void weir_trap(void) {
    __trap();
}

#endif
#endif
