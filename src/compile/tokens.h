/* Splits C++ that has been through the preprocessor into tokens, and prints it again with edits. */
#ifndef WEIR_COMPILE_TOKENS_H
#define WEIR_COMPILE_TOKENS_H

#include "compile/bytes.h"

typedef enum weir__token_kind {
    WEIR__WORD,
    WEIR__NUMBER,
    WEIR__QUOTED, /* A string or a character. */
    /* One character, or `::`, `->`, `<=`, `>=`, `<<` or `<<<`. So `>>` closes two templates. */
    WEIR__PUNCTUATION
} weir__token_kind;

typedef struct weir__token {
    const char *text;
    uint32_t length;
    uint32_t suffix; /* Where the text that is printed after it starts in `suffixes`, or 0. */
    weir__token_kind kind;
    bool is_system; /* In a system header. */
    bool is_dropped;
} weir__token;

typedef struct weir__tokens {
    const char *source;
    weir__token *all;
    size_t count;
    size_t capacity;
    weir__bytes suffixes;
} weir__tokens;

/* `source` must outlive the result, which is to be freed also after a failure. */
weir_status weir__tokenize(const char *source, weir__tokens *out);
void weir__tokens_free(weir__tokens *tokens);

/* These take any index. Past the end, and at SIZE_MAX, no token matches. */
bool weir__token_is(const weir__tokens *tokens, size_t index, const char *text);
bool weir__token_is_in(const weir__tokens *tokens, size_t index, const char *const *texts);
#define WEIR__TOKEN_IS_ANY(tokens, index, ...)                                                     \
    weir__token_is_in(tokens, index, (const char *const[]){__VA_ARGS__, NULL})
bool weir__token_has_kind(const weir__tokens *tokens, size_t index, weir__token_kind kind);

/* The bracket that closes the one at `index`, or the last token. `index` itself for any other. */
size_t weir__group_end(const weir__tokens *tokens, size_t index);

/* Both take the tokens from `first` up to and with `last`. */
void weir__tokens_drop(weir__tokens *tokens, size_t first, size_t last);
void weir__tokens_quote(const weir__tokens *tokens, size_t first, size_t last, weir__bytes *out);

/* Starts the token's suffix, in place of any other. The caller then adds to the result. */
weir__bytes *weir__token_suffix(weir__tokens *tokens, size_t index);

/* Every line keeps its number. */
weir_status weir__tokens_print(const weir__tokens *tokens, weir__bytes *out);

#endif
