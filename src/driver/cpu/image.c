#include "driver/cpu/image.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compile/bytes.h"

typedef struct table_row {
    const char *symbol; /* NULL for a variable, which has its name already. */
    weir_cpu_kernel *entry;
} table_row;

/*
 * The path has the process's number, as /proc/self would be a debugger's own. The loader would take
 * a path that it still knows for the same library, so then the file moves to another descriptor.
 */
static void *open_library(int *file) {
    char process[16] = "";
    char path[64];
    if (readlink("/proc/self", process, sizeof process - 1) < 0)
        return NULL;
    while (*file >= 0) {
        snprintf(path, sizeof path, "/proc/%s/fd/%d", process, *file);
        void *older = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
        if (!older)
            return dlopen(path, RTLD_NOW | RTLD_LOCAL);
        dlclose(older);
        const int taken = *file;
        *file = fcntl(taken, F_DUPFD_CLOEXEC, taken + 1);
        close(taken);
    }
    return NULL;
}

/* The loader needs a second one, and tells of its lack only in words. */
static bool has_spare_descriptor(int file) {
    const int spare = fcntl(file, F_DUPFD_CLOEXEC, 0);
    if (spare >= 0)
        close(spare);
    return spare >= 0;
}

static CUresult open_image(const struct weir_kernels *kernels, cpu_code *out) {
    out->file = memfd_create("weir-kernels", MFD_CLOEXEC);
    if (out->file < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    const bool is_written =
        weir__write_all(out->file, kernels->cpu_image, kernels->cpu_image_bytes);
    out->library = is_written ? open_library(&out->file) : NULL;
    table_row *row = out->library ? dlsym(out->library, "weir_cpu_entries") : NULL;
    if (!row) {
        const bool is_full = is_written && !has_spare_descriptor(out->file);
        if (out->library)
            dlclose(out->library);
        if (out->file >= 0)
            close(out->file);
        if (is_full) {
            errno = EMFILE;
            return CUDA_ERROR_OPERATING_SYSTEM;
        }
        return is_written ? CUDA_ERROR_SHARED_OBJECT_INIT_FAILED : CUDA_ERROR_OUT_OF_MEMORY;
    }
    for (out->entries = row->entry; row->entry; row++) {
        row->entry->name = row->symbol ? row->symbol : row->entry->name;
        row->entry->next = row[1].entry;
    }
    return CUDA_SUCCESS;
}

CUresult weir__cpu_code_open(const struct weir_kernels *kernels, cpu_code *out) {
    *out = (cpu_code){kernels->cpu_kernels ? *kernels->cpu_kernels : NULL};
    if (kernels->cpu_kernels)
        return CUDA_SUCCESS;
    return kernels->cpu_image ? open_image(kernels, out) : CUDA_ERROR_NOT_SUPPORTED;
}

void weir__cpu_code_close(const cpu_code *code) {
    if (!code->library)
        return;
    dlclose(code->library);
    close(code->file);
}
