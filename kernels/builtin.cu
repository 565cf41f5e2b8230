/* The library's own kernels. Each context loads them when it is created. */
#include "mip_even.cuh"
#include "mip_tiles.cuh"
