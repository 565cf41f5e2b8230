/*
 * Finds the headers on disk that a source could include, for the key of its cached code. NVRTC does
 * not tell which it has read, so this follows every `#include`, whatever conditions surround it.
 */
#ifndef WEIR_COMPILE_INCLUDES_H
#define WEIR_COMPILE_INCLUDES_H

#include "compile/source.h"

/*
 * Adds each one's path and hash to `key`. It leaves out those under `toolkit`, a real path or NULL.
 * False if it cannot tell, as when a macro names a header.
 */
bool weir__list_includes(const weir__source *source, const char *toolkit, weir__bytes *key);

#endif
