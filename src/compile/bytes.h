/*
 * A byte string that grows, and files as such strings. After a failure to allocate, a string
 * ignores what is added, so that a writer checks only once, at its end.
 */
#ifndef WEIR_COMPILE_BYTES_H
#define WEIR_COMPILE_BYTES_H

#include "base/error.h"
#include "base/memory.h"

typedef struct weir__bytes {
    char *data; /* NULL, or followed by a NUL. */
    size_t size;
    size_t capacity;
    bool has_failed;
} weir__bytes;

void weir__bytes_free(weir__bytes *bytes);
#define WEIR__BYTES(name) __attribute__((cleanup(weir__bytes_free))) weir__bytes name = {0}

void weir__bytes_add(weir__bytes *bytes, const void *data, size_t size);
void weir__bytes_print(weir__bytes *bytes, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds `text` with its NUL, as one of a list of strings. */
void weir__bytes_add_word(weir__bytes *bytes, const char *text);
const char *weir__bytes_next_word(const weir__bytes *bytes,
                                  const char *word); /* NULL: the first. */
#define WEIR__EACH_WORD(word, bytes)                                                               \
    for (const char *word = NULL; (word = weir__bytes_next_word(bytes, word));)

/* Lists the words in an array that ends with NULL, for weir__free(). NULL on failure. */
const char **weir__bytes_list_words(const weir__bytes *bytes, size_t *count);

static inline const char *weir__bytes_text(const weir__bytes *bytes) {
    return bytes->data ? bytes->data : "";
}

static inline void weir__bytes_truncate(weir__bytes *bytes, size_t size) {
    if (size < bytes->size)
        bytes->data[bytes->size = size] = '\0';
}

static inline weir_status weir__bytes_check(const weir__bytes *bytes) {
    return bytes->has_failed ? WEIR_ERR_OUT_OF_MEMORY : WEIR_OK;
}

/* These two set errno, and report nothing. The first adds to what `bytes` has. */
bool weir__bytes_read(weir__bytes *bytes, int file);
bool weir__write_all(int file, const void *data, size_t size);

/* For `name` in `folder`. Writing makes the folders in between. */
weir_status weir__read_file(const char *folder, const char *name, weir__bytes *bytes);
weir_status weir__write_file(const char *folder, const char *name, const void *data, size_t size);

/* Makes each folder that leads to the last slash of `path`, for this user alone. */
void weir__make_folders(char *path);

/* Removes a folder with all that it holds, as far as it can. */
void weir__remove_folder(const char *path);

/* Reports errno, as in `cannot read "a": reason`. */
weir_status weir__fail_errno(const char *verb, const char *path);

#endif
