/* Has exit() wait for the compilations that other threads are in. Any thread. */
#ifndef WEIR_COMPILE_EXIT_H
#define WEIR_COMPILE_EXIT_H

#include "base/error.h"

typedef enum weir__compiler { WEIR__HOST_COMPILER, WEIR__NVRTC } weir__compiler;

/* Fails once the process is exiting. Each success needs an end. */
weir_status weir__compilation_begin(weir__compiler compiler);
void weir__compilation_end(weir__compiler compiler);

#endif
