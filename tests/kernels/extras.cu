/* What CUDA programs in the wild count on. Each kernel runs in blocks of 40 threads. */
#include "check.cuh"

template <class T> __device__ T sum_down(unsigned mask, T value) {
    for (unsigned by = 16; by; by /= 2)
        value += __shfl_down_sync(mask, value, by);
    return value;
}

/* Lanes that take another branch, and those past the block's end, add nothing. */
__global__ void absent_lanes(unsigned *result) {
    const unsigned lane = threadIdx.x % 32;
    const unsigned few = __ballot_sync(~0U, lane < 5);
    if (lane < 5) {
        const double sum = sum_down(few, opaque(1.5));
        CHECK(lane || sum == 7.5);
    }
    __syncthreads();
    const int count = sum_down(~0U, opaque(1));
    CHECK(lane || count == (threadIdx.x ? 8 : 32));
}
