/*
 * What nvcc gives every file, for the CPU device. The host's compiler reads this first.
 *
 * Built-in functions are templates, even where CUDA's are not. A file that defines one of them for
 * itself, as for an old GPU, or a C library that gains one, then wins without a conflict.
 */
#ifndef WEIR_CPU_PRELUDE_HPP
#define WEIR_CPU_PRELUDE_HPP

#define WEIR_CPU_DEVICE 1

/* glibc's assert() calls this, which would end the process. */
#define __assert_fail weir_cpu_assert_fail

#include <assert.h>
#include <fenv.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <limits>
#include <type_traits>
#include <utility>

/* With the Toolkit, a file's host code compiles too. It never runs. */
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
/* It has these overloads, which take a variable or a kernel itself, only for nvcc. */
#define WEIR_HOST_CALL(name)                                                                       \
    template <class... Args> cudaError_t name(Args &&...) {                                        \
        return cudaErrorNotSupported;                                                              \
    }
WEIR_HOST_CALL(cudaFuncGetAttributes)
WEIR_HOST_CALL(cudaFuncSetAttribute)
WEIR_HOST_CALL(cudaFuncSetCacheConfig)
WEIR_HOST_CALL(cudaGetSymbolAddress)
WEIR_HOST_CALL(cudaGetSymbolSize)
WEIR_HOST_CALL(cudaMemcpyFromSymbol)
WEIR_HOST_CALL(cudaMemcpyFromSymbolAsync)
WEIR_HOST_CALL(cudaMemcpyToSymbol)
WEIR_HOST_CALL(cudaMemcpyToSymbolAsync)
WEIR_HOST_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor)
WEIR_HOST_CALL(cudaOccupancyMaxPotentialBlockSize)
#else
#include "vectors.hpp"
#endif

/* src/compile/translate.c acts on these words, so they have to outlast the preprocessor. */
#undef __global__
#undef __device__
#undef __shared__
#undef __constant__
#undef __managed__
#undef __launch_bounds__
#undef __cluster_dims__
#define __global__ __global__
#define __device__ __device__
#define __shared__ __shared__
#define __constant__ __device__
#define __managed__ __device__

#undef __host__
#undef __forceinline__
#undef __inline_hint__
#undef __grid_constant__
#undef __maxnreg__
#undef __align__
#define __host__
#define __forceinline__ inline
#define __inline_hint__
#define __grid_constant__
#define __maxnreg__(count)
#define __align__(bytes) __attribute__((aligned(bytes)))
/* Not __attribute__((noinline)), as libstdc++ writes __attribute__((__noinline__)). */
#define __noinline__

#define WEIR_BUILTIN template <class = void> inline

#include "threads.hpp"

#include "atomics.hpp"
#include "intrinsics.hpp"
#include "maths.hpp"
#include "textures.hpp"
#include "warps.hpp"

/* The file is compiled as for the oldest GPU, whose branches are the most portable. */
#ifdef WEIR_CPU_AS_NVCC
#define __CUDACC__ 1
#define __CUDA_ARCH__ 750
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 8
#endif

#endif
