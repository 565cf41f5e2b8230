/* Stands in for a detector: it takes the same tensor, and finds the box of the bright pixels. */
#include <cuda_fp16.h>

#include "model.h"

/* `tensor` is N x 3 x side x side, from 0 to 1. Each block takes one image. */
__global__ void find_bright(const __half *tensor, int side, box *boxes) {
    __shared__ box found;
    const bool is_first = threadIdx.x == 0 && threadIdx.y == 0;
    if (is_first)
        found = {side, side, 0, 0};
    __syncthreads();

    const size_t plane = (size_t)side * side;
    const __half *red = tensor + 3 * plane * blockIdx.x, *green = red + plane,
                 *blue = green + plane;
    box own = {side, side, 0, 0};
    for (int y = (int)threadIdx.y; y < side; y += (int)blockDim.y)
        for (int x = (int)threadIdx.x; x < side; x += (int)blockDim.x) {
            const int i = y * side + x;
            if (__half2float(red[i]) + __half2float(green[i]) + __half2float(blue[i]) > 3 * 0.75f)
                own = {min(own.left, x), min(own.top, y), max(own.right, x + 1), y + 1};
        }
    atomicMin(&found.left, own.left);
    atomicMin(&found.top, own.top);
    atomicMax(&found.right, own.right);
    atomicMax(&found.bottom, own.bottom);
    __syncthreads();

    if (is_first)
        boxes[blockIdx.x] = found;
}
