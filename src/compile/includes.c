#include "compile/includes.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "compile/disk_cache.h"

enum { MOST_FILES = 4096 };

typedef struct search {
    const weir__source *source;
    const char *toolkit;
    /* Words in pairs: a file's real path, and the folder that it was found through. */
    weir__bytes found;
    size_t num_found;
    bool is_unsure;
} search;

static void try_folder(search *s, const char *folder, const char *name, int length) {
    WEIR__BYTES(path);
    char real[PATH_MAX];
    struct stat info;
    weir__bytes_print(&path, "%s/%.*s", name[0] == '/' ? "" : folder, length, name);
    s->is_unsure |= path.has_failed || s->num_found == MOST_FILES;
    if (s->is_unsure || !realpath(path.data, real) || stat(real, &info) != 0 ||
        S_ISDIR(info.st_mode))
        return;
    const char *rest = s->toolkit ? weir__option_value(real, s->toolkit) : NULL;
    if (rest && *rest == '/')
        return;
    WEIR__EACH_WORD (known, &s->found)
        if (strcmp(known, real) == 0)
            return;
    *strrchr(path.data, '/') = '\0';
    weir__bytes_add_word(&s->found, real);
    weir__bytes_add_word(&s->found, path.data);
    s->num_found++;
    s->is_unsure |= s->found.has_failed || !S_ISREG(info.st_mode);
}

/* Every folder counts, and not only the first that has the file, because of `#include_next`. */
static void try_folders(search *s, const char *own_folder, const char *name, int length) {
    try_folder(s, own_folder, name, length);
    WEIR__EACH_WORD (option, &s->source->options) {
        const char *folder = weir__option_value(option, WEIR__INCLUDE_PATH);
        if (folder)
            try_folder(s, folder, name, length);
    }
}

/* Whether the word at `at` is a directive's name, or else the end of `__has_include`. */
static bool is_directive(const char *text, const char *at) {
    while (at > text && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    if (at == text || *--at != '#')
        return false;
    while (at > text && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == text || at[-1] == '\n' || at[-1] == '\r';
}

/* It takes every "include" that a quoted name follows, as one too many does no harm. */
static void scan(search *s, const char *text, const char *folder) {
    for (const char *at = text; (at = strstr(at, "include")); at++) {
        const char *name = at + strspn(at, "include_nxt");
        name += strspn(name, " \t(");
        if (*name == '"' || *name == '<')
            try_folders(s, folder, name + 1, (int)strcspn(name + 1, "\">\n"));
        else
            s->is_unsure |= is_directive(text, at);
    }
}

/* `at` is in `found`, which scanning moves. Returns where the next pair starts. */
static size_t scan_file(search *s, size_t at, weir__bytes *key) {
    WEIR__BYTES(text);
    WEIR__BYTES(folder);
    const char *path = s->found.data + at;
    const size_t path_size = strlen(path) + 1;
    weir__bytes_add_word(&folder, path + path_size);
    s->is_unsure |= folder.has_failed || weir__read_file("", path, &text) != WEIR_OK;
    weir__bytes_print(key, "%s %zu %" PRIx64 "\n", path, text.size,
                      weir__hash_bytes(text.data, text.size));
    scan(s, weir__bytes_text(&text), weir__bytes_text(&folder));
    return at + path_size + folder.size;
}

/* NVRTC looks beside a text that is not on disk too, by its name from the working directory. */
static void scan_named(search *s, const char *text, const char *name) {
    WEIR__BYTES(folder);
    const char *slash = strrchr(name, '/');
    weir__bytes_print(&folder, "./%.*s", slash ? (int)(slash - name) : 0, name);
    s->is_unsure |= folder.has_failed;
    scan(s, text, weir__bytes_text(&folder));
}

bool weir__list_includes(const weir__source *source, const char *toolkit, weir__bytes *key) {
    search s = {source, toolkit};
    const char *header = NULL;
    scan_named(&s, source->text.data, source->name.data);
    WEIR__EACH_WORD (text, &source->header_texts) {
        header = weir__bytes_next_word(&source->header_names, header);
        scan_named(&s, text, header);
    }
    WEIR__EACH_WORD (option, &source->options) {
        const char *name = weir__option_value(option, WEIR__PRE_INCLUDE);
        if (name)
            try_folders(&s, ".", name, (int)strlen(name));
    }
    for (size_t at = 0; !s.is_unsure && at < s.found.size;)
        at = scan_file(&s, at, key);
    weir__bytes_free(&s.found);
    return !s.is_unsure;
}
