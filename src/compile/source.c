#include "compile/source.h"

#include <string.h>

#include "base/options.h"

#define MOST_TEXT_BYTES (64 * WEIR__MIB)
enum { MOST_ITEMS = 4096 };

/* NVRTC takes each option by two names, with its value after "=" or in the next word. */
static const struct {
    const char *names[2];
    const char *spelling;
} known_options[] = {
    {{"-I", "--include-path"}, WEIR__INCLUDE_PATH},
    {{"-D", "--define-macro"}, WEIR__DEFINE},
    {{"-U", "--undefine-macro"}, WEIR__UNDEFINE},
    {{"-include", "--pre-include"}, WEIR__PRE_INCLUDE},
    {{"-std", "--std"}, WEIR__STANDARD},
};

const char *weir__option_value(const char *option, const char *prefix) {
    return strncmp(option, prefix, strlen(prefix)) == 0 ? option + strlen(prefix) : NULL;
}

static weir_status check_list(const char *field, const void *items, size_t count) {
    if (count > MOST_ITEMS)
        return weir__invalid("source has %zu %s, but the limit is %d", count, field, MOST_ITEMS);
    return count && !items ? weir__invalid("source.%s is NULL", field) : WEIR_OK;
}

static weir_status check_words(const char *field, const char *const *words, size_t count) {
    WEIR__TRY(check_list(field, words, count));
    for (size_t i = 0; i < count; i++)
        if (!words[i] || !words[i][0] || strpbrk(words[i], "\r\n"))
            return weir__invalid("source.%s[%zu] is NULL, is empty, or has several lines", field,
                                 i);
    return WEIR_OK;
}

static weir_status copy_options(const weir_source *given, weir__bytes *out) {
    for (size_t i = 0; i < given->num_options; i++) {
        const char *value = given->options[i];
        for (size_t j = 0; j < 2 * WEIR__COUNT(known_options); j++) {
            const char *name = known_options[j / 2].names[j % 2];
            const char *rest = weir__option_value(value, name);
            if (!rest || (*rest && *rest != '=' && strlen(name) > 2))
                continue;
            value = *rest                      ? rest + (*rest == '=')
                    : ++i < given->num_options ? given->options[i]
                                               : "";
            if (!*value)
                return weir__invalid("source.options has %s with no value", name);
            weir__bytes_print(out, "%s", known_options[j / 2].spelling);
            break;
        }
        weir__bytes_add_word(out, value);
    }
    return weir__bytes_check(out);
}

/* Editors on Windows start a file with a byte order mark, which NVRTC does not expect. */
static weir_status copy_text(const char *field, const char *text, size_t *room, weir__bytes *out) {
    if (!text)
        return weir__invalid("%s is NULL", field);
    if (weir__option_value(text, "\xff\xfe") || weir__option_value(text, "\xfe\xff"))
        return weir__invalid("%s is UTF-16, but must be UTF-8", field);
    const size_t length = strnlen(text, *room + 1);
    if (length > *room)
        return weir__invalid("source has more than %zu MiB of text", MOST_TEXT_BYTES / WEIR__MIB);
    *room -= length;
    const char *rest = weir__option_value(text, "\xef\xbb\xbf");
    weir__bytes_add_word(out, rest ? rest : text);
    return weir__bytes_check(out);
}

/* The CPU device's compiler reads it from a file of that name, which must stay in its folder. */
static weir_status copy_name(const char *field, const char *name, weir__bytes *out) {
    const char *last = name ? strrchr(name, '/') : NULL;
    if (!name || !name[0] || name[0] == '/' || (last && !last[1]) || strstr(name, "..") ||
        strpbrk(name, "\"\\\r\n"))
        return weir__invalid("%s is \"%s\", but must be a relative path of a file, without \"..\"",
                             field, name ? name : "");
    WEIR__EACH_WORD (other, out)
        if (strcmp(other, name) == 0)
            return weir__invalid("source has two headers named \"%s\"", name);
    weir__bytes_add_word(out, name);
    return weir__bytes_check(out);
}

weir_status weir__source_copy(const weir_source *given, weir__source *out) {
    weir_source s;
    size_t room = MOST_TEXT_BYTES;
    *out = (weir__source){0};
    WEIR__TRY(WEIR__READ_OPTIONS(&s, given));
    WEIR__TRY(weir__check_reserved(s.reserved));
    WEIR__TRY(check_words("options", s.options, s.num_options));
    WEIR__TRY(check_words("instances", s.instances, s.num_instances));
    WEIR__TRY(check_list("headers", s.headers, s.num_headers));
    WEIR__TRY(copy_name("source.name", s.name ? s.name : "source.cu", &out->name));
    WEIR__TRY(copy_text("source.text", s.text, &room, &out->text));
    WEIR__TRY(copy_options(&s, &out->options));
    for (const weir_header *header = s.headers; header && header < s.headers + s.num_headers;
         header++) {
        WEIR__TRY(copy_name("a name in source.headers", header->name, &out->header_names));
        WEIR__TRY(copy_text("a text in source.headers", header->text, &room, &out->header_texts));
    }
    for (size_t i = 0; i < s.num_instances; i++)
        weir__bytes_add_word(&out->instances, s.instances[i] + (s.instances[i][0] == '&'));
    return weir__bytes_check(&out->instances);
}

void weir__source_free(weir__source *source) {
    weir__bytes_free(&source->name);
    weir__bytes_free(&source->text);
    weir__bytes_free(&source->options);
    weir__bytes_free(&source->header_names);
    weir__bytes_free(&source->header_texts);
    weir__bytes_free(&source->instances);
}
