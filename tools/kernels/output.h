/* The C files that weir-kernels writes. They need no other file, and no flag. */
#ifndef WEIR_TOOLS_KERNELS_OUTPUT_H
#define WEIR_TOOLS_KERNELS_OUTPUT_H

#include "compile/code.h"

/* Writes NAME.c, and NAME.h unless that is up to date. `cpu` may be NULL. */
weir_status write_bundle(const char *folder, const char *name, const weir__code *gpu,
                         const weir__code *cpu);

#endif
