#include "compile/names.h"

#include <stdlib.h>
#include <string.h>

#include "compile/tokens.h"

enum { MOST_NAME_BYTES = 16384 };

/* The demangler behind __cxa_demangle. It is C, and the build takes it from libsupc++. */
int weir__gcclibcxx_demangle_callback(const char *symbol,
                                      void (*add)(const char *text, size_t length, void *data),
                                      void *data);

typedef struct demangling {
    weir__text *out;
    size_t start;
    int depth;
} demangling;

/* A template's name comes after its return type, which for a kernel is void, however spelt. */
static void add_demangled(const char *text, size_t length, void *data) {
    demangling *d = data;
    for (const char *at = text; at < text + length; at++) {
        d->depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (*at == ' ' && d->depth == 0)
            d->out->length = d->start;
        else
            weir__print(d->out, "%c", *at);
    }
}

void weir__print_symbol(const char *symbol, weir__text *out) {
    demangling d = {out, out->length};
    if (strncmp(symbol, "_Z", 2) == 0 &&
        weir__gcclibcxx_demangle_callback(symbol, add_demangled, &d) == 0)
        return;
    out->length = d.start;
    weir__print(out, "%s", symbol);
}

void weir__demangle(const char *symbol, weir__bytes *out) {
    char name[MOST_NAME_BYTES];
    weir__text text = {name, sizeof name};
    weir__print_symbol(symbol, &text);
    weir__bytes_print(out, "%s", text.length < sizeof name ? name : symbol);
}

const char *weir__find_params(const char *signature) {
    const char *end = signature + strlen(signature);
    int depth = 0;
    if (end == signature || end[-1] != ')')
        return end;
    for (const char *at = end; at-- > signature;)
        if ((depth += (*at == ')') - (*at == '(')) == 0)
            return at;
    return end;
}

const char *weir__skip_type(const char *at) {
    for (int depth = 0; *at && (depth > 0 || (*at != ',' && *at != ')')); at++)
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
    return at;
}

/* What the words of an integer type add up to. */
enum { CHAR = 1, SHORT = 2, INT = 4, SIGNED = 8, UNSIGNED = 16, LONG = 32 };

static const struct {
    const char *word;
    unsigned value;
} integer_words[] = {
    {"char", CHAR},
    {"short", SHORT},
    {"int", INT},
    {"long", LONG},
    {"signed", SIGNED},
    {"unsigned", UNSIGNED},
    {"int8_t", SIGNED + CHAR},
    {"int16_t", SHORT},
    {"int32_t", INT},
    {"int64_t", LONG},
    {"uint8_t", UNSIGNED + CHAR},
    {"uint16_t", UNSIGNED + SHORT},
    {"uint32_t", UNSIGNED},
    {"uint64_t", UNSIGNED + LONG},
    {"size_t", UNSIGNED + LONG},
    {"uchar", UNSIGNED + CHAR},
    {"ushort", UNSIGNED + SHORT},
    {"uint", UNSIGNED},
};

static const char *const synonyms[][2] = {{"true", "1"},
                                          {"false", "0"},
                                          {"half", "__half"},
                                          {"half2", "__half2"},
                                          {"nv_bfloat16", "__nv_bfloat16"}};

static unsigned integer_word(const weir__tokens *t, size_t index) {
    for (size_t i = 0; i < WEIR__COUNT(integer_words); i++)
        if (weir__token_is(t, index, integer_words[i].word))
            return integer_words[i].value;
    return 0;
}

/* How many tokens from `index` on tell no two kernels apart. */
static size_t count_needless(const weir__tokens *t, size_t index) {
    const size_t end = weir__group_end(t, index);
    if (weir__token_is(t, index, "(") && weir__token_is(t, index + 1, "anonymous"))
        return end + 2 - index;
    /* A cast of a constant, as in `(Mode)1`. */
    if (weir__token_is(t, index, "(") &&
        (weir__token_has_kind(t, end + 1, WEIR__NUMBER) || weir__token_is(t, end + 1, "-")))
        return end + 1 - index;
    /* nvcc puts static functions in such a namespace. */
    if (strncmp(t->all[index].text, "_INTERNAL_", strlen("_INTERNAL_")) == 0)
        return 2;
    if (weir__token_is(t, index, "std") && integer_word(t, index + 2))
        return 2;
    return (index == 0 && WEIR__TOKEN_IS_ANY(t, index, "&", "::")) ||
           weir__token_is(t, index, "const");
}

/* Returns the index after what it has printed. */
static size_t print_part(const weir__tokens *t, size_t index, weir__bytes *out) {
    const weir__token *token = &t->all[index];
    unsigned type = 0;
    for (; integer_word(t, index); index++)
        type += integer_word(t, index);
    if (type) {
        weir__bytes_print(out, "#%u ", type & ~(unsigned)(type & CHAR ? INT : INT + SIGNED));
        return index;
    }
    for (size_t i = 0; i < WEIR__COUNT(synonyms); i++) {
        if (weir__token_is(t, index, synonyms[i][0])) {
            weir__bytes_print(out, "%s ", synonyms[i][1]);
            return index + 1;
        }
    }
    if (token->kind == WEIR__NUMBER)
        weir__bytes_print(out, "%llu ", strtoull(token->text, NULL, 0));
    else
        weir__bytes_print(out, "%.*s ", (int)token->length, token->text);
    return index + 1;
}

/* `const` goes after its type, where the demangler puts it. */
static void print_normal(const weir__tokens *t, weir__bytes *out) {
    uint64_t pending =
        0; /* A bit for each depth of templates at which one has yet to be printed. */
    unsigned depth = 0;
    for (size_t i = 0; i < t->count;) {
        const uint64_t bit = UINT64_C(1) << depth % 64;
        const size_t needless = count_needless(t, i);
        if ((pending & bit) && WEIR__TOKEN_IS_ANY(t, i, "*", "&", ",", ">", ")")) {
            weir__bytes_print(out, "const ");
            pending &= ~bit;
        }
        pending |= weir__token_is(t, i, "const") ? bit : 0;
        depth += (unsigned)(weir__token_is(t, i, "<") - weir__token_is(t, i, ">"));
        i = needless ? i + needless : print_part(t, i, out);
    }
}

void weir__normalize_name(const char *name, weir__bytes *out) {
    weir__tokens tokens;
    if (weir__tokenize(name, &tokens) == WEIR_OK)
        print_normal(&tokens, out);
    else
        out->has_failed = true;
    weir__tokens_free(&tokens);
}

void weir__mangle_variable(const char *name, weir__bytes *out) {
    name += strspn(name, ":");
    const bool is_nested = strchr(name, ':') != NULL;
    weir__bytes_print(out, "%s", is_nested ? "_ZN" : name);
    for (size_t length; is_nested && (length = strcspn(name, ":")); name += strspn(name, ":")) {
        weir__bytes_print(out, "%zu%.*s", length, (int)length, name);
        name += length;
    }
    weir__bytes_print(out, "%s", is_nested ? "E" : "");
}
