/* For cuda.core and CuPy, which compile it with NVRTC. */

extern "C" __global__ void tally(unsigned *counter, cudaTextureObject_t texture) {
    *counter += tex2D<uchar4>(texture, 0.5f, 0.5f).x;
}

/* The rounded mean of two channels of four pixels, side by side in 16-bit lanes. */
__device__ unsigned mean_of(uint2 top, uint2 bottom, int shift) {
    const unsigned mask = 0x00ff00ff;
    const unsigned sum = (top.x >> shift & mask) + (top.y >> shift & mask) +
                         (bottom.x >> shift & mask) + (bottom.y >> shift & mask);
    return ((sum + 0x00020002) >> 2 & mask) << shift;
}

/* Packed RGBA8. Each thread makes one of the `width` x `height` pixels from 2 x 2 of `src`. */
extern "C" __global__ void halve(unsigned *dst, const uint2 *src, int width, int height) {
    /* NOLINTNEXTLINE(bugprone-narrowing-conversions): an image has fewer than 2^31 columns. */
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    const uint2 top = src[2 * y * width + x], bottom = src[(2 * y + 1) * width + x];
    dst[y * width + x] = mean_of(top, bottom, 0) | mean_of(top, bottom, 8);
}
