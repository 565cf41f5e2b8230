/* Passes values round a block, one place at each barrier. */
extern "C" __global__ void pass_round(unsigned *out, unsigned num_barriers) {
    __shared__ unsigned ring[2][256];
    unsigned value = threadIdx.x;
    for (unsigned i = 0; i < num_barriers; i++) {
        ring[i % 2][threadIdx.x] = value;
        __syncthreads();
        value = ring[i % 2][(threadIdx.x + 1) % 256] + 1;
    }
    out[blockIdx.x * 256 + threadIdx.x] = value;
}
