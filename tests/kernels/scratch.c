#include "kernels/scratch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compile/bytes.h"

static char folder[64];

static void remove_scratch(void) {
    weir__remove_folder(folder);
}

void scratch_reset(void) {
    if (folder[0])
        remove_scratch();
    else
        atexit(remove_scratch);
    /* A shell would trip over this name. */
    snprintf(folder, sizeof folder, "/tmp/weir's $(test); XXXXXX");
    assert_non_null(mkdtemp(folder));
    setenv("XDG_CACHE_HOME", folder, 1);
    unsetenv("WEIR_CACHE_MIB");
}

void scratch_skip_without_compiler(void) {
    weir_module *module;
    scratch_reset();
    const weir_source *source = WEIR_SOURCE(.text = "__global__ void probe() {}");
    const weir_status status =
        weir_module_create(t.context, WEIR_MODULE_OPTIONS(.source = source), &module);
    weir_release(module);
    if (status == WEIR_ERR_UNSUPPORTED)
        skip();
    OK(status);
    scratch_reset();
}

const char *scratch_path(const char *name) {
    static char paths[8][256];
    static size_t next;
    char *path = paths[next++ % 8];
    snprintf(path, sizeof *paths, "%s/%s", folder, name);
    return path;
}

void scratch_write(const char *name, const char *text) {
    OK(weir__write_file(folder, name, text, strlen(text)));
}
