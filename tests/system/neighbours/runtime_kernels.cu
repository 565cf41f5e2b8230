#include "runtime_kernels.h"

static __global__ void multiply(uint32_t *value, uint32_t factor) {
    *value *= factor;
}

static __global__ void sample(cudaTextureObject_t texture, float *out) {
    out[threadIdx.y * blockDim.x + threadIdx.x] =
        tex2D<float>(texture, (float)threadIdx.x + 0.5f, (float)threadIdx.y + 0.5f);
}

cudaError_t runtime_load_kernels(void) {
    cudaFuncAttributes attributes;
    cudaError_t error = cudaFuncGetAttributes(&attributes, multiply);
    return error ? error : cudaFuncGetAttributes(&attributes, sample);
}

cudaError_t runtime_multiply(cudaStream_t stream, uint32_t *value, uint32_t factor) {
    multiply<<<1, 1, 0, stream>>>(value, factor);
    return cudaGetLastError();
}

cudaError_t runtime_sample(cudaStream_t stream, cudaTextureObject_t texture, float *out,
                           uint32_t width, uint32_t height) {
    sample<<<1, dim3(width, height), 0, stream>>>(texture, out);
    return cudaGetLastError();
}
