#include "compile/toolkit.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OLDEST_MAJOR = 12 };

const char *const weir__toolkit_variables[] = {"CUDAToolkit_ROOT", "CUDA_PATH", "CUDA_HOME", NULL};

/* conda has its headers under `targets` alone. */
static const char *const header_folders[] = {"include", "targets/x86_64-linux/include",
                                             "targets/sbsa-linux/include"};
static const char *const library_folders[] = {"lib64", "lib"};

/* NULL for a variable that is not set. */
static const char *root_at(size_t index) {
    const char *variable = weir__toolkit_variables[index];
    return variable ? secure_getenv(variable) : "/usr/local/cuda";
}

static bool has_headers(const char *root, int length, const char *folder, char out[PATH_MAX]) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s/cuda_fp16.h", length, root, folder);
    if (!realpath(path, out))
        return false;
    *strrchr(out, '/') = '\0';
    return true;
}

bool weir__find_toolkit_headers(const char *library, char folder[PATH_MAX]) {
    if (library &&
        has_headers(library, (int)(strrchr(library, '/') - library), "../include", folder))
        return true;
    for (size_t i = 0; i < WEIR__COUNT(weir__toolkit_variables); i++)
        for (size_t j = 0; root_at(i) && j < WEIR__COUNT(header_folders); j++)
            if (has_headers(root_at(i), PATH_MAX, header_folders[j], folder))
                return true;
    return false;
}

static void *open_version(const char *name, uint32_t major, bool is_loaded_only) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "lib%s.so.%u", name, major);
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL | (is_loaded_only ? RTLD_NOLOAD : 0));
    for (size_t i = 0; !is_loaded_only && i < WEIR__COUNT(weir__toolkit_variables); i++) {
        for (size_t j = 0; !library && root_at(i) && j < WEIR__COUNT(library_folders); j++) {
            snprintf(path, sizeof path, "%s/%s/lib%s.so.%u", root_at(i), library_folders[j], name,
                     major);
            library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        }
    }
    return library;
}

void *weir__open_toolkit_library(const char *name, uint32_t driver_version, bool is_loaded_only) {
    void *library = NULL;
    for (uint32_t major = driver_version / 1000; !library && major >= OLDEST_MAJOR; major--)
        library = open_version(name, major, is_loaded_only);
    return library;
}

bool weir__path_of_library(void *library, char path[PATH_MAX]) {
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path);
}
