/* The names of kernels in C++: as symbols, as the demangler prints them, and as people type them.
 */
#ifndef WEIR_COMPILE_NAMES_H
#define WEIR_COMPILE_NAMES_H

#include "base/text.h"
#include "compile/bytes.h"

/*
 * Both add a symbol's name and parameters, as in `sum<float>(float*)`. A C symbol is its own name.
 * The first allocates nothing.
 */
void weir__print_symbol(const char *symbol, weir__text *out);
void weir__demangle(const char *symbol, weir__bytes *out);

/* The last parenthesis of a demangled name that no other encloses, or the name's end. */
const char *weir__find_params(const char *signature);

/* The comma or parenthesis that ends the type at `at`, or the text's end. */
const char *weir__skip_type(const char *at);

/*
 * Adds one spelling for all the usual ways to write a name: `f<uint32_t, 8>` and
 * `f< unsigned int,8u >` give the same.
 */
void weir__normalize_name(const char *name, weir__bytes *out);

/* Adds the symbol of a variable such as `filters::weights`. */
void weir__mangle_variable(const char *name, weir__bytes *out);

#endif
