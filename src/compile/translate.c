#include "compile/translate.h"

#include "compile/tokens.h"

#define NONE SIZE_MAX
#define IS(index, text) weir__token_is(&t->tokens, index, text)
#define IS_ANY(index, ...) WEIR__TOKEN_IS_ANY(&t->tokens, index, __VA_ARGS__)
#define IS_WORD(index) weir__token_has_kind(&t->tokens, index, WEIR__WORD)
#define END_OF(index) weir__group_end(&t->tokens, index)
/* For "%.*s". */
#define TEXT_OF(index) (int)t->tokens.all[index].length, t->tokens.all[index].text

enum { MOST_NAMESPACES = 256 };

typedef struct translator {
    weir__tokens tokens;
    size_t statement; /* The first token of the one in hand. */
    size_t depth;     /* Open braces that are not a namespace's. */
    weir__bytes path; /* The open namespaces' names, each after its length, as in a symbol. */
    size_t path_sizes[MOST_NAMESPACES];
    size_t num_namespaces;
    unsigned num_variables;
} translator;

/* A word that parentheses follow, which hold no parameters. */
static bool is_attribute(const translator *t, size_t index) {
    return IS_ANY(index, "__attribute__", "alignas", "decltype", "__typeof__", "typeof", "noexcept",
                  "throw", "__launch_bounds__", "__cluster_dims__");
}

/* Declarations of variables. */

typedef struct declarator {
    size_t name; /* NONE for a function. */
    size_t end;  /* Its comma or semicolon, or the end of a function's parameters. */
    bool has_initializer;
} declarator;

/* The name in parentheses such as `(*name[2])`. */
static size_t find_inner_name(const translator *t, size_t open) {
    size_t name = NONE;
    for (size_t i = open; i < t->tokens.count && !IS_ANY(i, "[", ")"); i++)
        name = IS_WORD(i) ? i : name;
    return name;
}

static bool starts_class_body(const translator *t, size_t brace) {
    return IS(brace - 1, ")") || IS_ANY(brace - 1, "struct", "union", "class", "enum") ||
           IS_ANY(brace - 2, "struct", "union", "class", "enum");
}

/* The name is the last word outside all brackets, ahead of any initializer. */
static declarator read_declarator(const translator *t, size_t from) {
    declarator found = {NONE, from};
    bool is_named = false;
    int angles = 0;
    for (size_t i = from; i < t->tokens.count; i = END_OF(i) + 1) {
        found.end = i;
        if (IS_ANY(i, ";", ")") || (IS(i, ",") && !angles))
            return found;
        angles += (IS(i, "<") && IS_WORD(i - 1)) - (IS(i, ">") && angles);
        if (angles || found.has_initializer || is_attribute(t, i) || is_attribute(t, i - 1))
            continue;
        if (IS(i, "=") || (IS(i, "{") && !starts_class_body(t, i))) {
            found.has_initializer = true;
        } else if (IS(i, "(") && IS_ANY(i + 1, "*", "&") && !is_named) {
            found.name = find_inner_name(t, i);
            is_named = true;
        } else if (IS(i, "operator") || (IS(i, "(") && !is_named)) {
            break;
        } else if (IS_WORD(i) && !is_named) {
            found.name = i;
        }
    }
    return (declarator){NONE, found.end};
}

/* A typedef takes the variable's place, so that its type needs no parsing. */
static void translate_shared(translator *t, size_t keyword) {
    WEIR__BYTES(references);
    bool is_dynamic = false;
    declarator next = read_declarator(t, keyword + 1);
    if (next.name == NONE)
        return;
    for (size_t i = t->statement; i < next.end; i = END_OF(i) + 1) {
        is_dynamic |= IS(i, "extern");
        if (IS_ANY(i, "extern", "static", "__shared__", "__device__", "alignas"))
            weir__tokens_drop(&t->tokens, i, IS(i, "alignas") ? END_OF(i + 1) : i);
    }
    weir__bytes_print(weir__token_suffix(&t->tokens, keyword), "typedef");
    for (; next.name != NONE; next = read_declarator(t, next.end + 1)) {
        weir__bytes_print(weir__token_suffix(&t->tokens, next.name), "_weir");
        weir__bytes_print(
            &references,
            " static thread_local %.*s_weir &%.*s = *(%.*s_weir *)::weir::cpu::block->",
            TEXT_OF(next.name), TEXT_OF(next.name), TEXT_OF(next.name));
        if (is_dynamic)
            weir__bytes_print(&references, "dynamic_shared;");
        else
            weir__bytes_print(&references, "new_shared(sizeof(%.*s_weir));", TEXT_OF(next.name));
        if (IS(next.end, ";"))
            break;
    }
    weir__bytes_print(weir__token_suffix(&t->tokens, next.end), "%s",
                      weir__bytes_text(&references));
    t->tokens.suffixes.has_failed |= references.has_failed;
}

static void describe_variable(translator *t, size_t name, weir__bytes *out) {
    const unsigned index = t->num_variables++;
    weir__bytes_print(out,
                      " static const weir_cpu_global weir_global_%u = "
                      "::weir::cpu::describe_variable(%.*s, %u); __attribute__((used)) static "
                      "weir_cpu_kernel weir_entry_%u __asm__(\"weir_variable_%u\") = {0, ",
                      index, TEXT_OF(name), index, index, index);
    if (t->path.size)
        weir__bytes_print(out, "\"_ZN%s%u%.*sE\"", t->path.data, t->tokens.all[name].length,
                          TEXT_OF(name));
    else
        weir__bytes_print(out, "\"%.*s\"", TEXT_OF(name));
    weir__bytes_print(out, ", 0, 0, &weir_global_%u};", index);
}

/* `__device__` also starts functions, which need nothing more than its removal. */
static void translate_device(translator *t, size_t keyword) {
    weir__tokens_drop(&t->tokens, keyword, keyword);
    if (t->depth)
        return;
    WEIR__BYTES(descriptions);
    bool is_extern = false;
    declarator next = read_declarator(t, keyword + 1);
    for (size_t i = t->statement; i < next.end; i++) {
        /* A later `__device__` in the statement describes the variable. */
        if (IS_ANY(i, "template", "__shared__") || (i > keyword && IS(i, "__device__")))
            return;
        is_extern |= IS(i, "extern");
    }
    for (; next.name != NONE; next = read_declarator(t, next.end + 1)) {
        if ((!is_extern || next.has_initializer) && !IS(next.name - 1, "::"))
            describe_variable(t, next.name, &descriptions);
        if (!IS(next.end, ";"))
            continue;
        weir__bytes_print(weir__token_suffix(&t->tokens, next.end), "%s",
                          weir__bytes_text(&descriptions));
        break;
    }
    t->tokens.suffixes.has_failed |= descriptions.has_failed;
}

/* Kernels. */

/* The name of the function whose parameters start at `open`, less any template arguments. */
static size_t find_function_name(const translator *t, size_t open) {
    size_t i = open - 1;
    for (int angles = 0; i > t->statement && (angles || IS(i, ">")); i--)
        angles += IS(i, ">") - IS(i, "<");
    return i;
}

/* Adds the arguments of an attribute in the function's head, with their parentheses. */
static void quote_attribute(const translator *t, const char *name, size_t body, const char *usual,
                            weir__bytes *out) {
    size_t i = t->statement;
    while (i < body && !IS(i, name))
        i++;
    if (i < body)
        weir__tokens_quote(&t->tokens, i + 1, END_OF(i + 1), out);
    else
        weir__bytes_print(out, "%s", usual);
}

/*
 * Each thread would copy a parameter, which can have 4 KiB. One that is `__grid_constant__` is
 * never written, so with `is_shared` the threads get a reference.
 */
static void quote_params(const translator *t, size_t open, bool is_shared, weir__bytes *out) {
    const size_t close = END_OF(open);
    size_t from = open;
    for (size_t i = open; i < close; i++) {
        if (!IS(i, "__grid_constant__"))
            continue;
        const size_t name = read_declarator(t, i + 1).name;
        weir__tokens_quote(&t->tokens, from, i - 1, out);
        weir__bytes_print(out, " ");
        from = i + 1;
        /* Without a name, the last word is the type's. */
        if (!is_shared || name >= close || name == from ||
            IS_ANY(name - 1, "const", "::", "struct", "unsigned", "long"))
            continue;
        weir__tokens_quote(&t->tokens, from, name - 1, out);
        weir__bytes_print(out, " &");
        from = name;
    }
    weir__tokens_quote(&t->tokens, from, close, out);
}

/* The symbol of `weir_params` tells the types of the parameters, also where the kernel's does not.
 */
static void wrap_body(translator *t, size_t params, size_t body) {
    const size_t name = find_function_name(t, params);
    const size_t end = END_OF(body);
    weir__bytes *out = weir__token_suffix(&t->tokens, body);
    weir__bytes_print(out, " struct weir_body { __attribute__((used)) static void weir_params");
    quote_params(t, params, false, out);
    weir__bytes_print(out, " {} __attribute__((always_inline)) static void weir_run");
    quote_params(t, params, true, out);
    weir__bytes_print(out, " {");

    for (size_t i = body; i < end; i++) {
        if (!IS_ANY(i, "__func__", "__FUNCTION__"))
            continue;
        weir__tokens_drop(&t->tokens, i, i);
        weir__bytes_print(weir__token_suffix(&t->tokens, i), "\"%.*s\"", TEXT_OF(name));
    }
    weir__tokens_drop(&t->tokens, end, end);
    out = weir__token_suffix(&t->tokens, end);
    weir__bytes_print(out, "::weir::cpu::is_at_end = true; } }; __attribute__((used)) static "
                           "weir_cpu_kernel weir_kernel = ::weir::cpu::describe<weir_body>("
                           "::weir::cpu::most_threads");
    quote_attribute(t, "__launch_bounds__", body, "(0)", out);
    weir__bytes_print(out, ", ::weir::cpu::cluster_of");
    quote_attribute(t, "__cluster_dims__", body, "()", out);
    weir__bytes_print(out, "); __builtin_trap(); }");
}

static void translate_kernel(translator *t, size_t keyword) {
    size_t params = NONE;
    size_t i = keyword;
    weir__tokens_drop(&t->tokens, keyword, keyword);
    for (bool is_trailing = false; i < t->tokens.count; i = END_OF(i) + 1) {
        if (IS(i, ";") || (IS(i, "{") && params != NONE))
            break;
        is_trailing |= params != NONE && IS_ANY(i, "->", "requires");
        if (IS(i, "(") && !is_trailing && !is_attribute(t, i - 1))
            params = i;
    }
    if (!IS(i, "{") || END_OF(i) == i)
        return;
    weir__bytes_print(weir__token_suffix(&t->tokens, keyword), " __attribute__((used)) ");
    wrap_body(t, params, i);
}

/* Statements. */

static void translate_launch(translator *t, size_t open) {
    size_t i = open;
    while (i < t->tokens.count && !IS(i, ";") &&
           !(IS(i, "(") && IS(i - 1, ">") && IS(i - 2, ">") && IS(i - 3, ">")))
        i = END_OF(i) + 1;
    if (IS(i, "("))
        weir__tokens_drop(&t->tokens, open, i - 1);
}

/* One with no text is only a barrier to the optimizer, and stays. */
static void translate_asm(translator *t, size_t keyword) {
    const size_t open = keyword + 1 + IS_ANY(keyword + 1, "volatile", "__volatile__");
    if (!IS(open, "(") || (IS(open + 1, "\"\"") && IS_ANY(open + 2, ":", "::", ")")))
        return;
    weir__tokens_drop(&t->tokens, keyword, END_OF(open));
    weir__bytes_print(weir__token_suffix(&t->tokens, keyword), "::weir::cpu::inline_ptx()");
}

static void open_brace(translator *t, size_t brace) {
    const size_t first = t->statement + IS(t->statement, "inline");
    const bool is_namespace = IS(first, "namespace");
    const bool is_linkage = IS(first, "extern") && brace == first + 2;
    if (t->depth || (!is_namespace && !is_linkage) || t->num_namespaces == MOST_NAMESPACES) {
        t->depth++;
        return;
    }
    t->path_sizes[t->num_namespaces++] = t->path.size;
    for (size_t i = first + 1; i < brace; i = END_OF(i) + 1)
        if (IS_WORD(i) && !is_attribute(t, i) && !IS(i, "inline"))
            weir__bytes_print(&t->path, "%u%.*s", t->tokens.all[i].length, TEXT_OF(i));
}

static void close_brace(translator *t) {
    if (t->depth)
        t->depth--;
    else if (t->num_namespaces)
        weir__bytes_truncate(&t->path, t->path_sizes[--t->num_namespaces]);
}

static void translate_token(translator *t, size_t i) {
    if (IS(i, "{"))
        open_brace(t, i);
    else if (IS(i, "}"))
        close_brace(t);
    else if (IS(i, "__global__"))
        translate_kernel(t, i);
    else if (IS(i, "__shared__"))
        translate_shared(t, i);
    else if (IS(i, "__device__"))
        translate_device(t, i);
    else if (IS_ANY(i, "__launch_bounds__", "__cluster_dims__"))
        weir__tokens_drop(&t->tokens, i, END_OF(i + 1));
    else if (IS(i, "__grid_constant__"))
        weir__tokens_drop(&t->tokens, i, i);
    else if (IS(i, "<<<") && !IS(i - 1, "operator"))
        translate_launch(t, i);
    else if (t->depth && !t->tokens.all[i].is_system && IS_ANY(i, "asm", "__asm", "__asm__"))
        translate_asm(t, i);
    if (IS_ANY(i, ";", "{", "}"))
        t->statement = i + 1;
}

weir_status weir__translate(const char *source, weir__bytes *out) {
    translator t = {0};
    weir_status status = weir__tokenize(source, &t.tokens);
    for (size_t i = 0; status == WEIR_OK && i < t.tokens.count; i++)
        translate_token(&t, i);
    if (status == WEIR_OK)
        status = weir__bytes_check(&t.path);
    if (status == WEIR_OK)
        status = weir__tokens_print(&t.tokens, out);
    weir__tokens_free(&t.tokens);
    weir__bytes_free(&t.path);
    return status;
}
