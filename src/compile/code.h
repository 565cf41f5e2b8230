/*
 * What a compiler has made for one device.
 *
 * A *listing* has a line for each kernel, with three fields between tabs: its symbol, the types of
 * its parameters as C++ spells them, and any other name that it was asked for by. A symbol can have
 * several lines.
 */
#ifndef WEIR_COMPILE_CODE_H
#define WEIR_COMPILE_CODE_H

#include "compile/bytes.h"

typedef struct weir__code {
    weir__bytes image; /* A cubin or PTX, or a shared object for the CPU device. */
    weir__bytes listing;
    weir__bytes log; /* All that the compiler said. */
} weir__code;

void weir__code_free(weir__code *code);

/* Adds a line for each kernel in PTX. That tells only floats, integers and the rest apart. */
void weir__list_ptx(const char *ptx, weir__bytes *listing);

/* Adds a line that gives a listed kernel another name. */
void weir__list_alias(const char *symbol, size_t length, const char *alias, weir__bytes *listing);

/* Reports WEIR_ERR_COMPILE, with as much of the log as fits, from its first error on. */
weir_status weir__fail_with_log(const char *log);

#endif
