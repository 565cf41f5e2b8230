/*
 * Turns preprocessed CUDA C++ into C++ for the CPU device. Macros do the rest (kernels/cpu/), but
 * cannot do this:
 *
 * | CUDA | Becomes |
 * |---|---|
 * | A `__global__` function | One that holds its body in a local class, and describes that in a
 * static `weir_kernel`. So each instance of a template describes itself. | | A `__shared__`
 * variable | A reference to memory of the host thread that runs the block | | A `__device__`
 * variable | An ordinary one, and a `weir_variable_N` that describes it | |
 * `kernel<<<shape>>>(args)` | `kernel(args)`, which never runs, but instantiates a template | | An
 * `asm` statement | A call that is an error if it is compiled |
 */
#ifndef WEIR_COMPILE_TRANSLATE_H
#define WEIR_COMPILE_TRANSLATE_H

#include "compile/bytes.h"

weir_status weir__translate(const char *source, weir__bytes *out);

#endif
