/*
 * Compiled code, in files under the user's cache folder. Any thread of any process may use it.
 *
 * A file appears whole, by a rename. It holds its key in full and a checksum, so neither a damaged
 * file nor two keys with one hash give wrong code. Files hold machine code, so a folder or a file
 * that another user could have written is ignored. Nothing here fails: the caller just compiles.
 */
#ifndef WEIR_COMPILE_DISK_CACHE_H
#define WEIR_COMPILE_DISK_CACHE_H

#include "compile/code.h"

typedef struct weir__disk_cache {
    int folder; /* Negative if there is none to use. */
    uint64_t limit_bytes;
} weir__disk_cache;

/* Fails only if $WEIR_CACHE_MIB is no number. */
weir_status weir__disk_cache_open(weir__disk_cache *cache);
void weir__disk_cache_close(weir__disk_cache *cache);

bool weir__disk_cache_get(const weir__disk_cache *cache, const weir__bytes *key, weir__code *out);

/* Then removes the files that were used longest ago, down to the limit. */
void weir__disk_cache_put(const weir__disk_cache *cache, const weir__bytes *key,
                          const weir__code *code);

uint64_t weir__hash_bytes(const void *data, size_t size);

#endif
