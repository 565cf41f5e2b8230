/* Compiles a program's source for the CPU device, in a temporary folder. Any thread. */
#ifndef WEIR_COMPILE_HOST_SOURCE_H
#define WEIR_COMPILE_HOST_SOURCE_H

#include <limits.h>

#include "compile/code.h"
#include "compile/source.h"

/* Finds $WEIR_CXX, or else c++, on PATH. */
weir_status weir__find_host_compiler(char path[PATH_MAX]);

/* WEIR_ERR_COMPILE is not reported, as the log has the reason. */
weir_status weir__compile_source_for_host(const char *compiler, const weir__source *source,
                                          const char *toolkit, weir__code *out);

#endif
