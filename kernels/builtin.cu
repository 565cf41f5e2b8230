/* The library's own kernels. Each context loads them when it is created. */
#include "blit_any.cuh"
#include "blit_tensor.cuh"
#include "copy_pixels.cuh"
#include "copy_texels.cuh"
#include "mip_direct.cuh"
#include "mip_even.cuh"
#include "mip_tiles.cuh"

/* For executables that only take up room in the driver's pool. */
WEIR_KERNEL(nothing) {
}
