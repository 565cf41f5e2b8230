#include "compile/tokens.h"

#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Not isalnum(), which depends on the locale. */
static bool is_in_word(char c) {
    return is_digit(c) || ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_' || c == '$' ||
           (unsigned char)c > 127;
}

static const char *skip_quoted(const char *at) {
    const char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

/* `at` is the quote of R"delimiter(text)delimiter". */
static const char *skip_raw(const char *at) {
    const size_t length = strcspn(++at, "(");
    for (const char *end = at + length; (end = strchr(end, ')')); end++)
        if (strncmp(end + 1, at, length) == 0 && end[1 + length] == '"')
            return end + length + 2;
    return at + strlen(at);
}

static const char *skip_token(const char *at, weir__token_kind *kind) {
    static const char *const long_marks[] = {"<<<", "<<", "<=", ">=", "->", "::"};
    const char *start = at;
    *kind = is_digit(*at) ? WEIR__NUMBER : WEIR__WORD;
    while (is_in_word(*at) || (*kind == WEIR__NUMBER && (*at == '.' || *at == '\'')))
        at++;
    const bool is_raw = at > start && at[-1] == 'R' && *at == '"';
    if (at > start && !is_raw)
        return at;
    *kind = WEIR__QUOTED;
    if (*at == '"' || *at == '\'')
        return is_raw ? skip_raw(at) : skip_quoted(at);
    *kind = WEIR__PUNCTUATION;
    for (size_t i = 0; i < WEIR__COUNT(long_marks); i++)
        if (*at == long_marks[i][0] && strncmp(at, long_marks[i], strlen(long_marks[i])) == 0)
            return at + strlen(long_marks[i]);
    return at + 1;
}

/* A line marker is `# 12 "path" flags`, and its flag 3 means a system header. */
static const char *skip_directive(const char *at, bool *is_system) {
    const char *end = strchrnul(at, '\n');
    const char *quote = memrchr(at, '"', (size_t)(end - at));
    if (quote && at[1] == ' ' && is_digit(at[2]))
        *is_system = memchr(quote, '3', (size_t)(end - quote)) != NULL;
    return end;
}

weir_status weir__tokenize(const char *source, weir__tokens *out) {
    bool is_system = false;
    *out = (weir__tokens){source};
    for (const char *at = source; *(at += strspn(at, " \t\r\n\f\v"));) {
        if (*at == '#') {
            at = skip_directive(at, &is_system);
            continue;
        }
        WEIR__TRY(weir__reserve(&out->all, &out->capacity, out->count + 1, sizeof *out->all));
        weir__token *token = &out->all[out->count++];
        *token = (weir__token){at, .is_system = is_system};
        at = skip_token(at, &token->kind);
        token->length = (uint32_t)(at - token->text);
    }
    return WEIR_OK;
}

void weir__tokens_free(weir__tokens *tokens) {
    weir__free(tokens->all);
    weir__bytes_free(&tokens->suffixes);
}

bool weir__token_is(const weir__tokens *tokens, size_t index, const char *text) {
    if (index >= tokens->count)
        return false;
    const weir__token *token = &tokens->all[index];
    return token->text[0] == text[0] && strncmp(token->text, text, token->length) == 0 &&
           text[token->length] == '\0';
}

bool weir__token_is_in(const weir__tokens *tokens, size_t index, const char *const *texts) {
    while (*texts && !weir__token_is(tokens, index, *texts))
        texts++;
    return *texts != NULL;
}

bool weir__token_has_kind(const weir__tokens *tokens, size_t index, weir__token_kind kind) {
    return index < tokens->count && tokens->all[index].kind == kind;
}

size_t weir__group_end(const weir__tokens *tokens, size_t index) {
    for (int depth = 0; index + 1 < tokens->count; index++) {
        const char mark = tokens->all[index].text[0];
        depth += (mark == '(' || mark == '[' || mark == '{') -
                 (mark == ')' || mark == ']' || mark == '}');
        if (depth <= 0)
            break;
    }
    return index;
}

void weir__tokens_drop(weir__tokens *tokens, size_t first, size_t last) {
    for (size_t i = first; i <= last && i < tokens->count; i++)
        tokens->all[i].is_dropped = true;
}

void weir__tokens_quote(const weir__tokens *tokens, size_t first, size_t last, weir__bytes *out) {
    for (size_t i = first; i <= last && i < tokens->count; i++) {
        const weir__token *token = &tokens->all[i];
        /* Tokens that touch stay so, as `&&` is two of them. */
        if (i > first && token[-1].text + token[-1].length != token->text)
            weir__bytes_add(out, " ", 1);
        weir__bytes_add(out, token->text, token->length);
    }
}

weir__bytes *weir__token_suffix(weir__tokens *tokens, size_t index) {
    weir__bytes_add(&tokens->suffixes, "", 1);
    tokens->all[index].suffix = (uint32_t)tokens->suffixes.size;
    return &tokens->suffixes;
}

weir_status weir__tokens_print(const weir__tokens *tokens, weir__bytes *out) {
    const char *at = tokens->source;
    WEIR__TRY(weir__bytes_check(&tokens->suffixes));
    for (const weir__token *token = tokens->all; token != tokens->all + tokens->count; token++) {
        if (!token->is_dropped && !token->suffix)
            continue;
        weir__bytes_add(out, at,
                        (size_t)(token->text - at) + (token->is_dropped ? 0 : token->length));
        at = token->text + token->length;
        /* Spaces keep the columns of the compiler's messages. */
        weir__bytes_print(out, "%*s", token->is_dropped ? (int)token->length : 0,
                          token->suffix ? tokens->suffixes.data + token->suffix : "");
    }
    weir__bytes_add(out, at, strlen(at));
    return weir__bytes_check(out);
}
