#include "scale.cuh"

template <int N> __global__ void sum(int *out) {
    __shared__ int parts[N];
    parts[threadIdx.x] = (int)threadIdx.x + 1;
    for (unsigned half = N / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        *out = parts[0] * scale;
}

template __global__ void sum<64>(int *);
