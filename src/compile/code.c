#include "compile/code.h"

#include <string.h>

void weir__code_free(weir__code *code) {
    weir__bytes_free(&code->image);
    weir__bytes_free(&code->listing);
    weir__bytes_free(&code->log);
}

static const char *type_of_param(const char *param) {
    static const char *const types[][2] = {
        {".f32", "float"}, {".f64", "double"}, {".u", "integer"}, {".s", "integer"}};
    param += strspn(param, " \t");
    for (size_t i = 0; i < WEIR__COUNT(types); i++)
        if (strncmp(param, types[i][0], strlen(types[i][0])) == 0)
            return types[i][1];
    return "bytes";
}

/* A kernel starts with `.entry name(.param .u64 name_param_0, ...)`. */
void weir__list_ptx(const char *ptx, weir__bytes *listing) {
    while ((ptx = strstr(ptx, ".entry "))) {
        const char *symbol = ptx + strlen(".entry ");
        const size_t length = strcspn(symbol, "( \t\n");
        const char *end = strchrnul(symbol, ')');
        const char *separator = "";
        weir__bytes_print(listing, "%.*s\t", (int)length, symbol);
        for (ptx = symbol; (ptx = memmem(ptx, (size_t)(end - ptx), ".param", strlen(".param")));) {
            ptx += strlen(".param");
            weir__bytes_print(listing, "%s%s", separator, type_of_param(ptx));
            separator = ", ";
        }
        weir__bytes_print(listing, "\t\n");
        ptx = end;
    }
}

void weir__list_alias(const char *symbol, size_t length, const char *alias, weir__bytes *listing) {
    const char *line = weir__bytes_text(listing);
    while (*line && (strncmp(line, symbol, length) != 0 || line[length] != '\t'))
        line = strchr(line, '\n') + 1;
    if (!*line)
        return;
    WEIR__BYTES(added);
    weir__bytes_print(&added, "%.*s%s\n", (int)(strchr(line + length + 1, '\t') + 1 - line), line,
                      alias);
    weir__bytes_add(listing, added.data, added.size);
    listing->has_failed |= added.has_failed;
}

weir_status weir__fail_with_log(const char *log) {
    const char *first = strstr(log, "error:");
    while (first && first > log && first[-1] != '\n')
        first--;
    char line[WEIR__ERROR_BYTES];
    size_t length = 0;
    for (const char *at = first ? first : log; *at && length + 1 < sizeof line; at++) {
        const bool is_space = (unsigned char)*at <= ' ';
        if (!is_space || (length && line[length - 1] != ' '))
            line[length++] = (char)(is_space ? ' ' : *at);
    }
    return weir__fail(WEIR_ERR_COMPILE, "%.*s", (int)length, length ? line : "the compiler failed");
}
