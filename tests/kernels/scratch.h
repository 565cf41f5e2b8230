/* A temporary folder, which is also the test's cache folder. */
#ifndef WEIR_TESTS_KERNELS_SCRATCH_H
#define WEIR_TESTS_KERNELS_SCRATCH_H

#include "kernels/kit.h"

/* Replaces the last one. It is removed at exit. */
void scratch_reset(void);

/* Does that too, and skips the test if the device has no compiler for source. */
void scratch_skip_without_compiler(void);

/* A path in it, which is valid for the next few calls. */
const char *scratch_path(const char *name);

void scratch_write(const char *name, const char *text);

#endif
