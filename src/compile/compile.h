/* Gives the code for a source, from the disk cache or else from a compiler. Any thread. */
#ifndef WEIR_COMPILE_COMPILE_H
#define WEIR_COMPILE_COMPILE_H

#include <weir/context.h>

#include "compile/code.h"
#include "compile/source.h"

/* Can take seconds, and never calls the driver. `out` is to be freed also after a failure. */
weir_status weir__compile(const weir__source *source, const weir_device_info *device,
                          weir__code *out);

/* Sets what weir_compiler_log() gives on this thread. */
void weir__set_compiler_log(const char *log);

#endif
