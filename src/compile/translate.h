/*
 * Turns preprocessed CUDA C++ into C++ for the CPU device. Macros do the rest (kernels/cpu/), but
 * cannot do this:
 *
 * - A `__global__` function holds its body in a local class, and describes that in a static
 *   `weir_kernel`. So each instance of a template describes itself.
 * - A `__shared__` variable becomes a reference to memory of the host thread that runs the block.
 * - A `__device__` variable gets a `weir_variable_N` that describes it.
 * - A `__grid_constant__` parameter becomes a reference.
 * - `kernel<<<shape>>>(args)` becomes `kernel(args)`, which never runs, but instantiates a
 * template.
 * - An `asm` statement becomes a call that is an error if it is compiled.
 */
#ifndef WEIR_COMPILE_TRANSLATE_H
#define WEIR_COMPILE_TRANSLATE_H

#include "compile/bytes.h"

weir_status weir__translate(const char *source, weir__bytes *out);

#endif
