#include "compile/host_source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compile/host.h"

weir_status weir__find_host_compiler(char path[PATH_MAX]) {
    const char *name = secure_getenv("WEIR_CXX");
    const char *folders = secure_getenv("PATH");
    name = name && *name ? name : "c++";
    snprintf(path, PATH_MAX, "%s", name);
    bool is_found = strchr(name, '/') && access(path, X_OK) == 0;
    for (const char *at = folders ? folders : "/usr/bin"; !is_found && *(at += strspn(at, ":"));) {
        const size_t length = strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", (int)length, at, name);
        is_found = access(path, X_OK) == 0;
        at += length;
    }
    if (is_found)
        return WEIR_OK;
    return weir__fail(WEIR_ERR_UNSUPPORTED,
                      "source needs a C++ compiler on the CPU device, but \"%s\" was not found; "
                      "install GCC or Clang, or set WEIR_CXX to one",
                      name);
}

static void add_options(const weir__source *source, weir__host_job *job) {
    WEIR__EACH_WORD (option, &source->options) {
        const char *first_file = weir__option_value(option, WEIR__PRE_INCLUDE);
        const char *standard = weir__option_value(option, WEIR__STANDARD "c++2");
        if (first_file)
            weir__bytes_print(&job->preprocessor_flags, "-include%s%c", first_file, 0);
        else if (standard)
            weir__bytes_print(&job->flags, "-std=gnu++2%s%c", standard, 0);
        else if (weir__option_value(option, WEIR__INCLUDE_PATH) ||
                 weir__option_value(option, WEIR__DEFINE) ||
                 weir__option_value(option, WEIR__UNDEFINE))
            weir__bytes_add_word(&job->preprocessor_flags, option);
    }
}

/* `files` takes the source and its headers. The source comes last, in case one has its name. */
static weir_status write_files(const weir__source *source, const char *files) {
    WEIR__BYTES(text);
    const char *header = NULL;
    size_t index = 0;
    WEIR__EACH_WORD (name, &source->header_names) {
        header = weir__bytes_next_word(&source->header_texts, header);
        WEIR__TRY(weir__write_file(files, name, header, strlen(header)));
    }
    weir__bytes_print(&text, "%s\n\n", source->text.data);
    WEIR__EACH_WORD (instance, &source->instances) {
        weir__bytes_print(&text,
                          "#line %zu \"instances\"\n__attribute__((used)) static auto "
                          "weir_instance_%zu __asm__(\"weir_instance_%zu\") = &%s;\n",
                          index + 1, index, index, instance);
        index++;
    }
    WEIR__TRY(weir__bytes_check(&text));
    return weir__write_file(files, source->name.data, text.data, text.size);
}

/* The log then names files as the program does. */
static void strip_folder(weir__bytes *log, const char *folder) {
    const size_t length = strlen(folder);
    size_t size = 0;
    for (size_t i = 0; i < log->size;) {
        if (strncmp(log->data + i, folder, length) == 0 && log->data[i + length] == '/')
            i += length + 1;
        else
            log->data[size++] = log->data[i++];
    }
    weir__bytes_truncate(log, size);
}

static weir_status compile_in(weir__host_job *job, const weir__source *source, weir__code *out) {
    WEIR__BYTES(files);
    WEIR__BYTES(path);
    weir__bytes_print(&files, "%s/files", job->folder);
    WEIR__TRY(weir__bytes_check(&files));
    weir__bytes_print(&path, "%s/%s", files.data, source->name.data);
    weir__bytes_add(&job->instances, source->instances.data, source->instances.size);
    /* With this, __FILE__ does not name the folder, which is gone by the time that it is printed.
     */
    weir__bytes_print(&job->flags, "-fmacro-prefix-map=%s/=%c", files.data, 0);
    weir__bytes_print(&job->preprocessor_flags, "-I%s%c", files.data, 0);
    add_options(source, job);
    WEIR__TRY(weir__bytes_check(&path));
    WEIR__TRY(weir__bytes_check(&job->instances));
    WEIR__TRY(write_files(source, files.data));
    job->source = path.data;
    const weir_status status = weir__compile_for_host(job, out);
    job->source = NULL;
    strip_folder(&out->log, files.data);
    return status;
}

weir_status weir__compile_source_for_host(const char *compiler, const weir__source *source,
                                          const char *toolkit, weir__code *out) {
    char folder[PATH_MAX];
    const char *temporary = secure_getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/weir-XXXXXX",
             temporary && temporary[0] == '/' ? temporary : P_tmpdir);
    if (!mkdtemp(folder))
        return weir__fail_errno("create", folder);
    weir__host_job job = {compiler, .folder = folder, .toolkit = toolkit};
    const weir_status status = compile_in(&job, source, out);
    weir__host_job_free(&job);
    weir__remove_folder(folder);
    return status;
}
