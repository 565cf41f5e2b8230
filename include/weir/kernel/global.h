/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Variables that belong to a module. Include weir/kernel.h, not this. */
#ifndef WEIR_KERNEL_GLOBAL_H
#define WEIR_KERNEL_GLOBAL_H

#include <weir/kernel/define.h>

/**
 * Defines an array of `count` elements, of which each module gets its own copy. It starts as zeroes
 * unless an initializer follows: `WEIR_GLOBAL(float, weights, 3) = {1, 2, 1};`
 */
#define WEIR_GLOBAL(type, name, count) __device__ type name[count]

/** In a kernel: a pointer to a global's first element. The host uses weir_module_get_global(). */
#define weir_global(name) (&(name)[0])

#endif
