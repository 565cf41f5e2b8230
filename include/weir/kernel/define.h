/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Defining kernels and their helpers. Include weir/kernel.h, not this. */
#ifndef WEIR_KERNEL_DEFINE_H
#define WEIR_KERNEL_DEFINE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <weir/kernel/abi.h>

/** @cond */
/* clang-format off */
#define WEIR_EACH_0_(m, s, name)
#define WEIR_EACH_1_(m, s, name, p0) m(0, p0)
#define WEIR_EACH_2_(m, s, name, p0, p1) WEIR_EACH_1_(m, s, name, p0) s() m(1, p1)
#define WEIR_EACH_3_(m, s, name, p0, p1, p2) WEIR_EACH_2_(m, s, name, p0, p1) s() m(2, p2)
#define WEIR_EACH_4_(m, s, name, p0, p1, p2, p3) WEIR_EACH_3_(m, s, name, p0, p1, p2) s() m(3, p3)
#define WEIR_EACH_5_(m, s, name, p0, p1, p2, p3, p4) WEIR_EACH_4_(m, s, name, p0, p1, p2, p3) s() m(4, p4)
#define WEIR_EACH_6_(m, s, name, p0, p1, p2, p3, p4, p5) WEIR_EACH_5_(m, s, name, p0, p1, p2, p3, p4) s() m(5, p5)
#define WEIR_EACH_7_(m, s, name, p0, p1, p2, p3, p4, p5, p6) WEIR_EACH_6_(m, s, name, p0, p1, p2, p3, p4, p5) s() m(6, p6)
#define WEIR_EACH_8_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7) WEIR_EACH_7_(m, s, name, p0, p1, p2, p3, p4, p5, p6) s() m(7, p7)
#define WEIR_EACH_9_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7, p8) WEIR_EACH_8_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7) s() m(8, p8)
#define WEIR_EACH_10_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7, p8, p9) WEIR_EACH_9_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7, p8) s() m(9, p9)
#define WEIR_EACH_11_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10) WEIR_EACH_10_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7, p8, p9) s() m(10, p10)
#define WEIR_EACH_12_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11) WEIR_EACH_11_(m, s, name, p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10) s() m(11, p11)
#define WEIR_PICK_(name, a, b, c, d, e, f, g, h, i, j, k, l, n, ...) WEIR_EACH_##n##_
#define WEIR_EACH_(m, s, ...) WEIR_PICK_(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0)(m, s, __VA_ARGS__)
#define WEIR_COMMA_() ,
#define WEIR_FIRST_(first, ...) first
#define WEIR_DECLARE_(type, name) type name
#define WEIR_PARAM_(i, pair) WEIR_DECLARE_ pair
/* clang-format on */
/** @endcond */

/**
 * Defines a kernel: its name, then up to 12 parameters, each as `(type, name)`. The body follows.
 */
#define WEIR_KERNEL(...) WEIR_KERNEL_NAMED_(WEIR_FIRST_(__VA_ARGS__, 0), __VA_ARGS__)

/** @cond */
#define WEIR_KERNEL_NAMED_(kernel, ...) WEIR_KERNEL_DEFINE_(kernel, __VA_ARGS__)
/** @endcond */

/**
 * @def WEIR_DEVICE
 * Starts the definition of a function that kernels call.
 */
#if defined(__CUDACC__) || defined(WEIR_CPU_DEVICE)
#define WEIR_DEVICE static __device__ __forceinline__
/** @cond */
#define WEIR_IN_KERNELS_
#define WEIR_KERNEL_DEFINE_(kernel, ...)                                                           \
    extern "C" __global__ void kernel(WEIR_EACH_(WEIR_PARAM_, WEIR_COMMA_, __VA_ARGS__))
/** @endcond */
#else
#define WEIR_DEVICE static inline __attribute__((unused))
#endif

#endif
