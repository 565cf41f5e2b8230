/* Finding the CUDA Toolkit at run time. Any thread. */
#ifndef WEIR_COMPILE_TOOLKIT_H
#define WEIR_COMPILE_TOOLKIT_H

#include <limits.h>

#include "compile/bytes.h"

/* The environment's variables that name a Toolkit, in their order. The list ends with NULL. */
extern const char *const weir__toolkit_variables[];

/* Finds the real path of its headers, first beside `library` if that is not NULL. */
bool weir__find_toolkit_headers(const char *library, char folder[PATH_MAX]);

/*
 * Opens `lib<name>.so` in the newest version that the driver can use: from where the loader looks,
 * or else from a Toolkit. With `is_loaded_only`, only if the process has it already. May be NULL.
 */
void *weir__open_toolkit_library(const char *name, uint32_t driver_version, bool is_loaded_only);

/* The real path of a library that is open. */
bool weir__path_of_library(void *library, char path[PATH_MAX]);

#endif
