/* What CUDA programs in the wild count on. Each kernel runs in blocks of 40 threads. */
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include "check.cuh"

template <class T> __device__ T sum_down(unsigned mask, T value) {
    for (unsigned by = 16; by; by /= 2)
        value += __shfl_down_sync(mask, value, by);
    return value;
}

/* CUDA leaves the sum undefined. On the CPU device, lanes that take another branch add nothing. */
__global__ void absent_lanes(unsigned *result) {
    const unsigned lane = threadIdx.x % 32;
    const unsigned few = __ballot_sync(~0U, lane < 5);
    if (lane < 5) {
        const double sum = sum_down(few, opaque(1.5));
        CHECK(lane || sum == 7.5);
    }
}

static __device__ int2 pair = {3, 4};

__global__ void extra_builtins(unsigned *result) {
    __builtin_assume(threadIdx.x < 40);
    CHECK(__CUDACC_VER_MAJOR__ == CUDART_VERSION / 1000);

    const auto grid = cooperative_groups::this_grid();
    CHECK(grid.thread_index().x == grid.thread_rank() && grid.dim_threads().x == grid.size());

    __shared__ int2 copies[40];
    int2 &own = copies[threadIdx.x];
    own = {-1, -1};
    __pipeline_memcpy_async(&own, &pair, sizeof own, sizeof own.y);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    CHECK(own.x == 3 && own.y == 0);
}
