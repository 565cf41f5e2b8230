#include "compile/compile.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <weir/kernel/abi.h>

#include "compile/disk_cache.h"
#include "compile/exit.h"
#include "compile/headers.h"
#include "compile/host_source.h"
#include "compile/includes.h"
#include "compile/nvrtc.h"
#include "compile/toolkit.h"

typedef struct job {
    const weir__source *source;
    const weir_device_info *device;
    weir__disk_cache cache;
    void *nvrtc; /* NULL until it is loaded. */
    char compiler[PATH_MAX];
    char toolkit[PATH_MAX]; /* Its headers, or empty. */
} job;

static const char *toolkit_of(const job *j) {
    return j->toolkit[0] ? j->toolkit : NULL;
}

static uint32_t architecture_of(const job *j) {
    return j->device->compute_major * 10 + j->device->compute_minor;
}

/* Tells one version of an installed file from the next. */
static void add_stamp(const char *path, weir__bytes *key) {
    struct stat info = {0};
    stat(path, &info);
    weir__bytes_print(key, "%s %jd %jd.%ld\n", path, (intmax_t)info.st_size,
                      (intmax_t)info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
}

static void add_variable(const char *name, weir__bytes *key) {
    const char *value = secure_getenv(name);
    weir__bytes_print(key, "%s=%s%c", name, value ? value : "", 0);
}

/* False if the code cannot be cached. */
static bool make_key(const job *j, weir__bytes *key) {
    const weir__source *s = j->source;
    const weir__bytes *parts[] = {&s->name,         &s->text,         &s->options,
                                  &s->header_names, &s->header_texts, &s->instances};
    char header[PATH_MAX + sizeof "/cuda_fp16.h"];
    if (j->cache.folder < 0)
        return false;
    weir__bytes_print(key, "weir %s %d\n", weir_version(), WEIR_KERNELS_VERSION);
    if (j->device->is_cpu) {
        for (size_t i = 0; weir__cpu_header(i); i++)
            weir__bytes_print(key, "%" PRIx64 "\n",
                              weir__hash_bytes(weir__cpu_header(i), strlen(weir__cpu_header(i))));
        add_variable("CPATH", key);
        add_variable("CPLUS_INCLUDE_PATH", key);
    } else {
        weir__bytes_print(key, "sm_%u\n", architecture_of(j));
    }
    add_stamp(j->compiler, key);
    snprintf(header, sizeof header, "%s/cuda_fp16.h", j->toolkit);
    add_stamp(header, key);
    for (size_t i = 0; i < WEIR__COUNT(parts); i++) {
        weir__bytes_print(key, "%zu\n", parts[i]->size);
        weir__bytes_add(key, parts[i]->data, parts[i]->size);
    }
    return weir__list_includes(s, toolkit_of(j), key) && !key->has_failed;
}

static void find_headers(job *j) {
    if (!weir__find_toolkit_headers(j->device->is_cpu ? NULL : j->compiler, j->toolkit))
        j->toolkit[0] = '\0';
}

/*
 * Loading NVRTC takes longer than all the rest of a cached load. So the cache also remembers where
 * it was found, under a key of all that steers that search.
 */
static void make_search_key(const job *j, weir__bytes *key) {
    char program[PATH_MAX];
    weir__bytes_print(key, "NVRTC for %u in %s\n", j->device->driver_version / 1000,
                      realpath("/proc/self/exe", program) ? program : "");
    add_stamp("/etc/ld.so.cache", key);
    add_variable("LD_LIBRARY_PATH", key);
    for (size_t i = 0; weir__toolkit_variables[i]; i++)
        add_variable(weir__toolkit_variables[i], key);
}

/* Sets `compiler` if that needs no loading. */
static void recall_nvrtc(job *j) {
    WEIR__BYTES(key);
    weir__code known = {0};
    void *library = weir__open_toolkit_library("nvrtc", j->device->driver_version, true);
    make_search_key(j, &key);
    if (library ? !weir__path_of_library(library, j->compiler)
                : !weir__disk_cache_get(&j->cache, &key, &known) ||
                      !realpath(weir__bytes_text(&known.image), j->compiler))
        j->compiler[0] = '\0';
    weir__code_free(&known);
}

static weir_status load_nvrtc(job *j) {
    WEIR__BYTES(key);
    WEIR__TRY(weir__nvrtc_open(j->device->driver_version, &j->nvrtc));
    if (!weir__path_of_library(j->nvrtc, j->compiler))
        return weir__fail_errno("find the file of", "libnvrtc.so");
    find_headers(j);
    make_search_key(j, &key);
    weir__disk_cache_put(&j->cache, &key, &(weir__code){{j->compiler, strlen(j->compiler)}});
    return WEIR_OK;
}

static bool find_cached(const job *j, weir__code *out) {
    WEIR__BYTES(key);
    return make_key(j, &key) && weir__disk_cache_get(&j->cache, &key, out);
}

/* It looks in the cache again, as the compiler may not have been known, or memory short. */
static weir_status compile_and_store(const job *j, weir__code *out) {
    WEIR__BYTES(before);
    WEIR__BYTES(after);
    const bool can_cache = make_key(j, &before);
    if (can_cache && weir__disk_cache_get(&j->cache, &before, out))
        return WEIR_OK;
    WEIR__TRY(j->nvrtc
                  ? weir__nvrtc_compile(j->nvrtc, j->source, architecture_of(j), toolkit_of(j), out)
                  : weir__compile_source_for_host(j->compiler, j->source, toolkit_of(j), out));
    /* A header may have changed while the compiler ran. */
    if (can_cache && make_key(j, &after) && before.size == after.size &&
        memcmp(before.data, after.data, after.size) == 0)
        weir__disk_cache_put(&j->cache, &after, out);
    return WEIR_OK;
}

static weir_status run_compiler(job *j, weir__code *out) {
    if (!j->device->is_cpu)
        WEIR__TRY(load_nvrtc(j));
    return compile_and_store(j, out);
}

static weir_status get_code(job *j, weir__code *out) {
    if (j->device->is_cpu)
        WEIR__TRY(weir__find_host_compiler(j->compiler));
    else
        recall_nvrtc(j);
    const bool is_known = j->compiler[0] != '\0';
    if (is_known)
        find_headers(j);
    if (is_known && find_cached(j, out))
        return WEIR_OK;
    const weir__compiler compiler = j->device->is_cpu ? WEIR__HOST_COMPILER : WEIR__NVRTC;
    WEIR__TRY(weir__compilation_begin(compiler));
    const weir_status status = run_compiler(j, out);
    weir__compilation_end(compiler);
    return status == WEIR_ERR_COMPILE ? weir__fail_with_log(weir__bytes_text(&out->log)) : status;
}

weir_status weir__compile(const weir__source *source, const weir_device_info *device,
                          weir__code *out) {
    job j = {source, device};
    WEIR__TRY(weir__disk_cache_open(&j.cache));
    const weir_status status = get_code(&j, out);
    weir__disk_cache_close(&j.cache);
    return status;
}

/* The log is libc's memory, as it outlives every handle, and the program's allocator need not. */
static pthread_key_t log_key;
static bool has_log_key;

static void create_log_key(void) {
    has_log_key = pthread_key_create(&log_key, free) == 0;
}

static char *own_log(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_log_key);
    return has_log_key ? pthread_getspecific(log_key) : NULL;
}

void weir__set_compiler_log(const char *log) {
    free(own_log());
    char *copy = has_log_key && *log ? strdup(log) : NULL;
    if (has_log_key && pthread_setspecific(log_key, copy) != 0)
        free(copy);
}

const char *weir_compiler_log(void) {
    const char *log = own_log();
    return log ? log : "";
}
