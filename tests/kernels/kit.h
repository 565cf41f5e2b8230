/* What the suites of this folder share. */
#ifndef WEIR_TESTS_KERNELS_KIT_H
#define WEIR_TESTS_KERNELS_KIT_H

#include "support/support.h"

/* New handles, which the test releases. */
weir_module *kit_module(const weir_kernels *kernels);
weir_kernel *kit_kernel(weir_module *module, const char *name);

/* Launches a kernel on the fixture's stream. */
weir_status kit_launch(weir_module *module, const char *name, const weir_launch_options *shape,
                       const weir_arg *args, size_t num_args);

/* Runs a kernel of check.cuh's kind, and asserts that its checks ran and held. `second` may be
 * NULL. */
void kit_check(weir_module *module, const char *name, const weir_launch_options *shape,
               const weir_arg *second);

/* Runs a kernel whose one parameter is an `int *`, and returns what it has stored. */
int kit_result_of(weir_module *module, const char *name);

#endif
