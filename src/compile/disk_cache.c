#include "compile/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_MIB = 256, HASH_DIGITS = 16, NAME_BYTES = 48, NUM_PARTS = 4 };

/* The parts follow it: the key, the image, the listing and the log. */
typedef struct file_header {
    uint64_t checksum; /* Of all that follows. */
    uint64_t sizes[NUM_PARTS];
} file_header;

/* FNV-1a. */
uint64_t weir__hash_bytes(const void *data, size_t size) {
    uint64_t hash = UINT64_C(14695981039346656037);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(1099511628211);
    return hash;
}

static bool is_trusted(int file, struct stat *info) {
    return fstat(file, info) == 0 && info->st_uid == geteuid() &&
           !(info->st_mode & (S_IWGRP | S_IWOTH));
}

static weir_status read_limit(uint64_t *bytes) {
    const char *text = secure_getenv("WEIR_CACHE_MIB");
    char *end = NULL;
    const uint64_t mib = text && *text ? strtoull(text, &end, 10) : DEFAULT_MIB;
    *bytes = mib * WEIR__MIB;
    if (end && (*end || mib > UINT32_MAX))
        return weir__invalid("WEIR_CACHE_MIB is \"%s\", but must be a whole number of MiB", text);
    return WEIR_OK;
}

weir_status weir__disk_cache_open(weir__disk_cache *cache) {
    WEIR__BYTES(path);
    struct stat info;
    const char *base = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    cache->folder = -1;
    WEIR__TRY(read_limit(&cache->limit_bytes));
    if (base && base[0] == '/')
        weir__bytes_print(&path, "%s/weir/kernels/", base);
    else if (home && home[0] == '/')
        weir__bytes_print(&path, "%s/.cache/weir/kernels/", home);
    if (!path.size || !cache->limit_bytes)
        return WEIR_OK;
    weir__make_folders(path.data);
    cache->folder = open(path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cache->folder >= 0 && !is_trusted(cache->folder, &info))
        weir__disk_cache_close(cache);
    return WEIR_OK;
}

void weir__disk_cache_close(weir__disk_cache *cache) {
    if (cache->folder >= 0)
        close(cache->folder);
    cache->folder = -1;
}

static void name_file(const weir__bytes *key, char name[NAME_BYTES]) {
    snprintf(name, NAME_BYTES, "%016" PRIx64, weir__hash_bytes(key->data, key->size));
}

static uint64_t checksum_of(const weir__bytes *file) {
    return weir__hash_bytes(file->data + sizeof(uint64_t), file->size - sizeof(uint64_t));
}

static bool unpack(const weir__bytes *file, const weir__bytes *key, weir__code *out) {
    weir__bytes *parts[NUM_PARTS] = {NULL, &out->image, &out->listing, &out->log};
    file_header header;
    if (file->size < sizeof header + key->size)
        return false;
    memcpy(&header, file->data, sizeof header);
    size_t at = sizeof header + key->size;
    if (header.checksum != checksum_of(file) || header.sizes[0] != key->size ||
        memcmp(file->data + sizeof header, key->data, key->size) != 0)
        return false;
    for (size_t i = 1; i < NUM_PARTS; at += header.sizes[i++]) {
        if (header.sizes[i] > file->size - at)
            return false;
        weir__bytes_add(parts[i], file->data + at, header.sizes[i]);
        if (parts[i]->has_failed)
            return false;
    }
    return true;
}

bool weir__disk_cache_get(const weir__disk_cache *cache, const weir__bytes *key, weir__code *out) {
    WEIR__BYTES(bytes);
    char name[NAME_BYTES];
    struct stat info;
    if (cache->folder < 0 || key->has_failed)
        return false;
    name_file(key, name);
    const int file = openat(cache->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool is_found = is_trusted(file, &info) && S_ISREG(info.st_mode) &&
                          (uint64_t)info.st_size <= cache->limit_bytes &&
                          weir__bytes_read(&bytes, file) && unpack(&bytes, key, out);
    if (is_found)
        futimens(file, NULL);
    else
        weir__code_free(out);
    close(file);
    return is_found;
}

typedef struct entry {
    uint64_t used_ns;
    uint64_t bytes;
    char name[NAME_BYTES];
} entry;

static int newest_first(const void *a, const void *b) {
    const uint64_t left = ((const entry *)a)->used_ns;
    const uint64_t right = ((const entry *)b)->used_ns;
    return (left < right) - (left > right);
}

/* Also what a writer that was killed has left, but no file that is not weir's. */
static bool read_entry(int folder, const char *name, entry *out) {
    struct stat info;
    if (strspn(name, "0123456789abcdef") != HASH_DIGITS || strlen(name) >= NAME_BYTES ||
        fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    *out = (entry){(uint64_t)info.st_mtim.tv_sec * 1000000000 + (uint64_t)info.st_mtim.tv_nsec,
                   (uint64_t)info.st_size};
    memcpy(out->name, name, strlen(name));
    return true;
}

static void evict(const weir__disk_cache *cache) {
    WEIR__BYTES(list);
    const int folder = openat(cache->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *reader = folder < 0 ? NULL : fdopendir(folder);
    if (!reader) {
        if (folder >= 0)
            close(folder);
        return;
    }
    entry next;
    for (const struct dirent *found; (found = readdir(reader));)
        if (read_entry(folder, found->d_name, &next))
            weir__bytes_add(&list, &next, sizeof next);
    entry *entries = (entry *)(void *)list.data;
    const size_t count = list.size / sizeof next;
    if (count)
        qsort(entries, count, sizeof next, newest_first);
    for (uint64_t i = 0, total = 0; i < count; i++)
        if ((total += entries[i].bytes) > cache->limit_bytes)
            unlinkat(folder, entries[i].name, 0);
    closedir(reader);
}

void weir__disk_cache_put(const weir__disk_cache *cache, const weir__bytes *key,
                          const weir__code *code) {
    WEIR__BYTES(bytes);
    const weir__bytes *parts[NUM_PARTS] = {key, &code->image, &code->listing, &code->log};
    file_header header = {0, {key->size, code->image.size, code->listing.size, code->log.size}};
    weir__bytes_add(&bytes, &header, sizeof header);
    for (size_t i = 0; i < NUM_PARTS; i++)
        weir__bytes_add(&bytes, parts[i]->data, parts[i]->size);
    if (cache->folder < 0 || key->has_failed || bytes.has_failed || bytes.size > cache->limit_bytes)
        return;
    header.checksum = checksum_of(&bytes);
    memcpy(bytes.data, &header, sizeof header);

    char name[NAME_BYTES];
    char draft[NAME_BYTES];
    name_file(key, name);
    snprintf(draft, sizeof draft, "%.16s.%d", name, (int)gettid());
    /* A thread in another container can have the same id. One of the two then stores nothing. */
    const int file = openat(cache->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool is_written = file >= 0 && weir__write_all(file, bytes.data, bytes.size);
    if (file < 0 || close(file) != 0 || !is_written ||
        renameat(cache->folder, draft, cache->folder, name) != 0)
        unlinkat(cache->folder, draft, 0);
    evict(cache);
}
