#include "compile/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES = 65536, OPEN_FOLDERS = 8 };

void weir__bytes_free(weir__bytes *bytes) {
    weir__free(bytes->data);
    *bytes = (weir__bytes){0};
}

static bool make_room(weir__bytes *bytes, size_t size) {
    bytes->has_failed = bytes->has_failed || weir__reserve(&bytes->data, &bytes->capacity,
                                                           bytes->size + size + 1, 1) != WEIR_OK;
    return !bytes->has_failed;
}

void weir__bytes_add(weir__bytes *bytes, const void *data, size_t size) {
    if (!make_room(bytes, size))
        return;
    if (size)
        memcpy(bytes->data + bytes->size, data, size);
    bytes->data[bytes->size += size] = '\0';
}

void weir__bytes_print(weir__bytes *bytes, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length < 0 || !make_room(bytes, (size_t)length))
        return;
    va_start(args, format);
    bytes->size += (size_t)vsnprintf(bytes->data + bytes->size, (size_t)length + 1, format, args);
    va_end(args);
}

void weir__bytes_add_word(weir__bytes *bytes, const char *text) {
    weir__bytes_add(bytes, text, strlen(text) + 1);
}

const char *weir__bytes_next_word(const weir__bytes *bytes, const char *word) {
    const size_t at = word ? (size_t)(word - bytes->data) + strlen(word) + 1 : 0;
    return at < bytes->size ? bytes->data + at : NULL;
}

const char **weir__bytes_list_words(const weir__bytes *bytes, size_t *count) {
    *count = 0;
    WEIR__EACH_WORD (word, bytes)
        ++*count;
    const char **words = bytes->has_failed ? NULL : weir__alloc_array(*count + 1, sizeof *words);
    for (size_t i = 0; words && i < *count; i++)
        words[i] = weir__bytes_next_word(bytes, i ? words[i - 1] : NULL);
    return words;
}

bool weir__bytes_read(weir__bytes *bytes, int file) {
    while (make_room(bytes, READ_BYTES)) {
        const ssize_t count = read(file, bytes->data + bytes->size, READ_BYTES);
        bytes->data[bytes->size += count > 0 ? (size_t)count : 0] = '\0';
        if (count == 0 || (count < 0 && errno != EINTR))
            return count == 0;
    }
    errno = ENOMEM;
    return false;
}

bool weir__write_all(int file, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(file, (const char *)data + done, size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

weir_status weir__fail_errno(const char *verb, const char *path) {
    const int error = errno;
    char reason[128];
    return weir__fail(error == ENOMEM || error == ENOSPC ? WEIR_ERR_OUT_OF_MEMORY
                      : error == ENOENT                  ? WEIR_ERR_NOT_FOUND
                                                         : WEIR_ERR_UNSUPPORTED,
                      "cannot %s \"%s\": %s", verb, path, strerror_r(error, reason, sizeof reason));
}

weir_status weir__read_file(const char *folder, const char *name, weir__bytes *bytes) {
    WEIR__BYTES(path);
    weir__bytes_print(&path, "%s/%s", folder, name);
    WEIR__TRY(weir__bytes_check(&path));
    const int file = open(path.data, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return weir__fail_errno("read", path.data);
    const weir_status status =
        weir__bytes_read(bytes, file) ? WEIR_OK : weir__fail_errno("read", path.data);
    close(file);
    return status;
}

void weir__make_folders(char *path) {
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

weir_status weir__write_file(const char *folder, const char *name, const void *data, size_t size) {
    WEIR__BYTES(path);
    weir__bytes_print(&path, "%s/%s", folder, name);
    WEIR__TRY(weir__bytes_check(&path));
    weir__make_folders(path.data);
    const int file = open(path.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return weir__fail_errno("write", path.data);
    const bool is_written = weir__write_all(file, data, size);
    return close(file) == 0 && is_written ? WEIR_OK : weir__fail_errno("write", path.data);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

void weir__remove_folder(const char *path) {
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
