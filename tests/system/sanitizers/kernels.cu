#include <weir/kernel.h>

WEIR_KERNEL(store_from_last_block, (uint32_t *, out)) {
    if (weir_thread_x() == 2 && weir_thread_y() == 1)
        *out = 1;
}

/* In each of these, the last thread of the last block writes one word too far. */
static __device__ void overrun_after_barrier(uint32_t *words, uint32_t *out) {
    words[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (blockIdx.x == 2 && blockIdx.y == 1 && threadIdx.x == blockDim.x - 1)
        words[blockDim.x] = 1;
    __syncthreads();
    out[blockIdx.y * gridDim.x + blockIdx.x] = words[0];
}

extern "C" __global__ void overrun_static(uint32_t *out) {
    __shared__ uint32_t words[64];
    overrun_after_barrier(words, out);
}

extern "C" __global__ void overrun_dynamic(uint32_t *out) {
    extern __shared__ uint32_t given[];
    overrun_after_barrier(given, out);
}
