/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * Shorthands for kernels. They are optional: both devices run ordinary CUDA C++, and the two mix
 * freely in a file.
 *
 * @code
 * WEIR_KERNEL(add, (float *, values), (uint32_t, count), (float, amount)) {
 *     uint32_t i = weir_thread_x();
 *     if (i < count)
 *         values[i] += amount;
 * }
 * @endcode
 *
 * In a file that includes this header, `__CUDACC__` is defined only for GPUs.
 *
 * | Header | Has |
 * |---|---|
 * | weir/kernel/define.h | ::WEIR_KERNEL and ::WEIR_DEVICE |
 * | weir/kernel/thread.h | Indices, atomics, time and traps |
 * | weir/kernel/texture.h | Fetches |
 * | weir/kernel/surface.h | Surface reads and writes |
 * | weir/kernel/vector.h | Vectors, halves and packed colours |
 * | weir/kernel/global.h | A module's variables |
 * | weir/kernel/condition.h | Setting a graph's condition |
 */
#ifndef WEIR_KERNEL_H
#define WEIR_KERNEL_H

#include <weir/kernel/condition.h>
#include <weir/kernel/define.h>
#include <weir/kernel/global.h>
#include <weir/kernel/surface.h>
#include <weir/kernel/texture.h>
#include <weir/kernel/thread.h>
#include <weir/kernel/vector.h>

#endif
