/* Compiles source for a GPU with NVRTC, which is loaded on first use and stays. Any thread. */
#ifndef WEIR_COMPILE_NVRTC_H
#define WEIR_COMPILE_NVRTC_H

#include "compile/code.h"
#include "compile/source.h"

weir_status weir__nvrtc_open(uint32_t driver_version, void **library);

/*
 * `architecture` is as in sm_90. `toolkit` is the folder of its headers, or NULL. WEIR_ERR_COMPILE
 * is not reported, as the log has the reason.
 */
weir_status weir__nvrtc_compile(void *library, const weir__source *source, uint32_t architecture,
                                const char *toolkit, weir__code *out);

#endif
