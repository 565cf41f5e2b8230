/* A checked copy of a program's weir_source. */
#ifndef WEIR_COMPILE_SOURCE_H
#define WEIR_COMPILE_SOURCE_H

#include <weir/source.h>

#include "compile/bytes.h"

/* In `options`, each of these is one word, and has this spelling. */
#define WEIR__INCLUDE_PATH "-I"
#define WEIR__DEFINE "-D"
#define WEIR__UNDEFINE "-U"
#define WEIR__PRE_INCLUDE "--pre-include="
#define WEIR__STANDARD "--std="

typedef struct weir__source {
    weir__bytes name;
    weir__bytes text;
    /* Lists of words. */
    weir__bytes options;
    weir__bytes header_names;
    weir__bytes header_texts;
    weir__bytes instances;
} weir__source;

/* `out` is to be freed also after a failure. */
weir_status weir__source_copy(const weir_source *given, weir__source *out);
void weir__source_free(weir__source *source);

/* What follows `prefix` in `option`, or NULL if it starts otherwise. */
const char *weir__option_value(const char *option, const char *prefix);

#endif
