/* SPDX-License-Identifier: Apache-2.0 */
/** @file
 * Steering a graph's conditionals from a kernel. Include weir/kernel.h, not this. */
#ifndef WEIR_KERNEL_CONDITION_H
#define WEIR_KERNEL_CONDITION_H

#include <weir/kernel/define.h>

/** A kernel parameter that weir_arg_condition() fills. */
typedef uint64_t weir_cond;

#ifdef WEIR_IN_KERNELS_
/** Sets the value that the condition's node reads next. Call it from one thread at a time. */
WEIR_DEVICE void weir_set_condition(weir_cond condition, uint32_t value) {
    cudaGraphSetConditional(condition, value);
}
#endif

#endif
