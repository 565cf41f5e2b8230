/* The CPU device's prelude for clang-tidy, with plain C++ for what weir would translate. */
#include <weir/prelude.hpp>

#undef __global__
#undef __device__
#undef __shared__
#define __global__
#define __device__
#define __shared__ thread_local
#define __grid_constant__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
