/*
 * Compiles a file of CUDA C++ for the CPU device, with the host's compiler:
 *
 * 1. Preprocess it, after kernels/cpu/weir/prelude.hpp.
 * 2. Translate what macros cannot (compile/translate.h).
 * 3. Compile that to assembly, whose labels tell which kernels there are.
 * 4. Append a table of them, `weir_cpu_entries`, and link a shared object that exports only that.
 *    The file's host code is thereby left out.
 *
 * The table holds pairs of a kernel's symbol and its weir_cpu_kernel, or of NULL and a variable's,
 * and ends with two NULLs.
 */
#ifndef WEIR_COMPILE_HOST_H
#define WEIR_COMPILE_HOST_H

#include "compile/code.h"

typedef struct weir__host_job {
    const char *compiler; /* GCC or Clang, by either their C or their C++ name. */
    const char *source;   /* A path. */
    const char *folder;   /* Takes the files in between. */
    const char *toolkit;  /* The folder of the Toolkit's headers, or NULL. */
    /* Lists of words. */
    weir__bytes preprocessor_flags;
    weir__bytes flags;     /* For every step. */
    weir__bytes instances; /* The source has a pointer `weir_instance_N` to each. */
} weir__host_job;

void weir__host_job_free(weir__host_job *job);

/* WEIR_ERR_COMPILE is not reported, as the log has the reason. */
weir_status weir__compile_for_host(const weir__host_job *job, weir__code *out);

#endif
