/*
 * The headers that the CPU device's kernels are compiled with. They are part of the binary, so that
 * it works wherever it is installed.
 */
#ifndef WEIR_COMPILE_HEADERS_H
#define WEIR_COMPILE_HEADERS_H

#include "compile/bytes.h"

/* Writes kernels/cpu/, and what stands in for the Toolkit's headers, into `folder`. */
weir_status weir__write_cpu_headers(const char *folder);

/* The text of each, and then NULL. */
const char *weir__cpu_header(size_t index);

#endif
