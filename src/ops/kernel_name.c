/* Finding the kernel that a name means, in a module's listing. */
#include <string.h>

#include "compile/names.h"
#include "ops/module.h"

/* How well a kernel fits a name, from worst to best. */
typedef enum fit { UNRELATED, SAME_LAST_NAME, SAME_NAME } fit;

enum { CANDIDATES_BYTES = 280 };

bool weir__next_listed(const char *listing, weir__listed *line) {
    line->symbol = line->symbol ? strchr(line->alias, '\n') + 1 : listing;
    if (!*line->symbol)
        return false;
    line->params = strchr(line->symbol, '\t') + 1;
    line->alias = strchr(line->params, '\t') + 1;
    return true;
}

static bool is_field(const char *field, const char *text) {
    const size_t length = strcspn(field, "\t\n");
    return length && strncmp(field, text, length) == 0 && text[length] == '\0';
}

static void demangle_line(const weir__listed *line, weir__bytes *out) {
    WEIR__BYTES(symbol);
    weir__bytes_add(&symbol, line->symbol, strcspn(line->symbol, "\t"));
    weir__demangle(weir__bytes_text(&symbol), out);
    out->has_failed |= symbol.has_failed;
}

/* In a normalized name: the word ahead of any template arguments and parameters. */
static const char *last_name(const char *normal, size_t *length) {
    const char *end = normal + strcspn(normal, "<(");
    const char *colon = memrchr(normal, ':', (size_t)(end - normal));
    const char *start = colon ? colon + 2 : normal;
    *length = start < end ? (size_t)(end - start) : 0;
    return start;
}

/* `wanted` is normalized. Without parameters, it fits every overload. */
static weir_status compare(const weir__listed *line, const char *wanted, bool has_params,
                           fit *out) {
    WEIR__BYTES(signature);
    WEIR__BYTES(normal);
    demangle_line(line, &signature);
    WEIR__TRY(weir__bytes_check(&signature));
    if (!has_params)
        weir__bytes_truncate(&signature,
                             (size_t)(weir__find_params(signature.data) - signature.data));
    weir__normalize_name(signature.data, &normal);
    size_t lengths[2];
    const char *own = last_name(weir__bytes_text(&normal), &lengths[0]);
    const char *other = last_name(wanted, &lengths[1]);
    *out = strcmp(weir__bytes_text(&normal), wanted) == 0                    ? SAME_NAME
           : lengths[0] == lengths[1] && memcmp(own, other, lengths[0]) == 0 ? SAME_LAST_NAME
                                                                             : UNRELATED;
    return weir__bytes_check(&normal);
}

/* Those that fit best so far. */
typedef struct candidates {
    fit fit;
    weir__listed first;
    size_t count;
    size_t num_named;
    weir__bytes names;
} candidates;

/* A symbol has a line for each architecture and alias, of which an earlier one has been counted. */
static bool is_repeated(const char *listing, const weir__listed *line) {
    const size_t length = (size_t)(line->params - line->symbol);
    for (const char *at = listing; at < line->symbol; at = strchr(at, '\n') + 1)
        if (strncmp(at, line->symbol, length) == 0)
            return true;
    return false;
}

static weir_status add_candidate(candidates *c, const weir__listed *line, fit own) {
    WEIR__BYTES(name);
    if (own > c->fit || c->count == 0) {
        weir__bytes_free(&c->names);
        *c = (candidates){own, *line};
    }
    c->count++;
    demangle_line(line, &name);
    WEIR__TRY(weir__bytes_check(&name));
    if (own != SAME_NAME)
        weir__bytes_truncate(&name, (size_t)(weir__find_params(name.data) - name.data));
    if (c->num_named == 0 || c->names.size + name.size < CANDIDATES_BYTES)
        weir__bytes_print(&c->names, "%s%s", c->num_named++ ? "; " : "", name.data);
    return weir__bytes_check(&c->names);
}

static weir_status gather(const char *listing, const char *name, candidates *c) {
    WEIR__BYTES(wanted);
    weir__normalize_name(name, &wanted);
    WEIR__TRY(weir__bytes_check(&wanted));
    for (weir__listed line = {0}; weir__next_listed(listing, &line);) {
        fit own;
        WEIR__TRY(compare(&line, weir__bytes_text(&wanted), *weir__find_params(name), &own));
        if (own >= c->fit && !is_repeated(listing, &line))
            WEIR__TRY(add_candidate(c, &line, own));
    }
    return WEIR_OK;
}

static weir_status choose(candidates *c, const char *name, weir__listed *out) {
    *out = c->first;
    if (c->fit == SAME_NAME && c->count == 1)
        return WEIR_OK;
    if (c->num_named < c->count)
        weir__bytes_print(&c->names, "; and %zu more", c->count - c->num_named);
    if (c->fit == SAME_NAME)
        return weir__invalid("\"%s\" is ambiguous. Name one of: %s", name,
                             weir__bytes_text(&c->names));
    return weir__fail(WEIR_ERR_NOT_FOUND, "the module has no kernel \"%s\". It has: %s", name,
                      weir__bytes_text(&c->names));
}

weir_status weir__find_listed(const char *listing, const char *name, weir__listed *out) {
    for (*out = (weir__listed){0}; weir__next_listed(listing, out);)
        if (is_field(out->symbol, name) || is_field(out->alias, name + (*name == '&')))
            return WEIR_OK;
    candidates c = {0};
    weir_status status = gather(listing, name, &c);
    if (status == WEIR_OK)
        status = choose(&c, name, out);
    weir__bytes_free(&c.names);
    return status;
}
