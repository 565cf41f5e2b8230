#include "compile/host.h"

#include <stdlib.h>
#include <string.h>

#include "compile/headers.h"
#include "compile/names.h"
#include "compile/spawn.h"
#include "compile/translate.h"

#define WORDS(...)                                                                                 \
    (const char *const[]) {                                                                        \
        __VA_ARGS__, NULL                                                                          \
    }

/* What follows a kernel's mangled name in the symbol of its `weir_params`. */
#define PARAMS_MARK "EN9weir_body11weir_params"
#define INSTANCE_MARK "weir_instance_"

void weir__host_job_free(weir__host_job *job) {
    weir__bytes_free(&job->preprocessor_flags);
    weir__bytes_free(&job->flags);
    weir__bytes_free(&job->instances);
}

/* A word with "@" is a path in the job's folder, from there on. */
static void add_words(const weir__host_job *job, const char *const *words, weir__bytes *command) {
    for (; *words; words++) {
        const char *mark = strchr(*words, '@');
        if (mark)
            weir__bytes_print(command, "%.*s%s/", (int)(mark - *words), *words, job->folder);
        weir__bytes_add_word(command, mark ? mark + 1 : *words);
    }
}

static void begin_command(const weir__host_job *job, weir__bytes *command) {
    weir__bytes_add_word(command, job->compiler);
    /* Kernels commonly read memory as another type. Warnings are left to nvcc. */
    add_words(job, WORDS("-std=gnu++17", "-O2", "-ffp-contract=off", "-fno-math-errno"), command);
    weir__bytes_add(command, job->flags.data, job->flags.size);
    command->has_failed |= job->flags.has_failed;
    add_words(job, WORDS("-fno-strict-aliasing", "-w", "-fPIC", "-fno-lto"), command);
}

static weir_status preprocess(const weir__host_job *job, bool is_as_nvcc, weir__bytes *text,
                              weir__bytes *log) {
    WEIR__BYTES(command);
    begin_command(job, &command);
    add_words(job, WORDS("-E", "-I@include", "-include", "@include/weir/prelude.hpp"), &command);
    if (is_as_nvcc)
        weir__bytes_add_word(&command, "-DWEIR_CPU_AS_NVCC");
    weir__bytes_add(&command, job->preprocessor_flags.data, job->preprocessor_flags.size);
    command.has_failed |= job->preprocessor_flags.has_failed;
    if (job->toolkit)
        weir__bytes_print(&command, "-isystem%s%c-isystem%s/cccl%c", job->toolkit, 0, job->toolkit,
                          0);
    add_words(job, WORDS("-o", "@source.ii", "-x", "c++"), &command);
    weir__bytes_add_word(&command, job->source);
    WEIR__TRY(weir__spawn(&command, log));
    weir__bytes_truncate(text, 0);
    return weir__read_file(job->folder, "source.ii", text);
}

/* A file that includes weir/kernel.h keeps code for GPUs under `#ifdef __CUDACC__`. */
static weir_status read_source(const weir__host_job *job, weir__bytes *text, weir__bytes *log) {
    const weir_status status = preprocess(job, false, text, log);
    if (status == WEIR_OK && strstr(weir__bytes_text(text), "weir/kernel/define.h\""))
        return WEIR_OK;
    if (status != WEIR_OK && status != WEIR_ERR_COMPILE)
        return status;
    weir__bytes_truncate(log, 0);
    return preprocess(job, true, text, log);
}

/* Parts of these would compile, and give wrong results. */
static weir_status refuse_libraries(const weir__host_job *job, const char *text, weir__bytes *log) {
    static const char *const libraries[][2] = {{"/cub/config.cuh\"", "CUB"},
                                               {"/thrust/detail/config.h\"", "Thrust"},
                                               {"/crt/mma.h\"", "tensor cores"}};
    for (size_t i = 0; i < WEIR__COUNT(libraries); i++) {
        if (!strstr(text, libraries[i][0]))
            continue;
        weir__bytes_print(log, "%s: error: the CPU device cannot use %s\n", job->source,
                          libraries[i][1]);
        return WEIR_ERR_COMPILE;
    }
    return WEIR_OK;
}

static weir_status make_assembly(const weir__host_job *job, weir__bytes *log) {
    WEIR__BYTES(text);
    WEIR__BYTES(translated);
    WEIR__BYTES(command);
    WEIR__TRY(read_source(job, &text, log));
    WEIR__TRY(refuse_libraries(job, weir__bytes_text(&text), log));
    WEIR__TRY(weir__translate(weir__bytes_text(&text), &translated));
    WEIR__TRY(weir__write_file(job->folder, "source.ii", translated.data, translated.size));
    begin_command(job, &command);
    /* These checks need C++'s part of the sanitizer, which a C program lacks. GCC has only one. */
    const bool is_clang = strstr(weir__bytes_text(&text), "\"<command line>\"") != NULL;
    weir__bytes_add_word(&command, is_clang ? "-fno-sanitize=vptr,function" : "-fno-sanitize=vptr");
    add_words(job,
              WORDS("-S", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections", "-o",
                    "@code.s", "-x", "c++-cpp-output", "@source.ii"),
              &command);
    return weir__spawn(&command, log);
}

/* `label` is that of a kernel's `weir_params`, and `length` that of the mangled name in it. */
static void list_kernel(const char *label, int length, weir__bytes *table, weir__bytes *listing) {
    WEIR__BYTES(symbol);
    WEIR__BYTES(signature);
    const char *mangled = label + strlen("_ZZ");
    /* That of an `extern "C"` kernel is only a length and a name. */
    char *plain;
    const long plain_length = strtol(mangled + (*mangled == 'L'), &plain, 10);
    if (plain + plain_length == mangled + length)
        weir__bytes_print(&symbol, "%.*s", (int)plain_length, plain);
    else
        weir__bytes_print(&symbol, "_Z%.*s", length, mangled);
    weir__bytes_print(table,
                      ".pushsection .rodata\n1: .asciz \"%s\"\n.popsection\n"
                      ".quad 1b, _ZZ%.*sE11weir_kernel\n",
                      weir__bytes_text(&symbol), length, mangled);

    weir__demangle(label, &signature);
    const char *params = weir__find_params(weir__bytes_text(&signature));
    weir__bytes_print(listing, "%s\t%.*s\t\n", weir__bytes_text(&symbol),
                      *params ? (int)strlen(params) - 2 : 0, params + (*params != '\0'));
    listing->has_failed |= symbol.has_failed || signature.has_failed;
}

static void list_entries(const char *assembly, weir__bytes *table, weir__bytes *listing) {
    WEIR__BYTES(label);
    for (const char *line = assembly; (line = strchr(line, '\n'));) {
        const size_t length = strcspn(++line, ":. \t\n");
        if (line[length] != ':')
            continue;
        weir__bytes_truncate(&label, 0);
        weir__bytes_add(&label, line, length);
        const char *name = weir__bytes_text(&label);
        const char *mark = strncmp(name, "_ZZ", 3) == 0 ? strstr(name, PARAMS_MARK) : NULL;
        if (mark)
            list_kernel(name, (int)(mark - name) - 3, table, listing);
        else if (strncmp(name, "weir_variable_", strlen("weir_variable_")) == 0)
            weir__bytes_print(table, ".quad 0, %s\n", name);
    }
    listing->has_failed |= label.has_failed;
}

/* Each pointer is a label, and then a directive with the kernel's symbol. */
static void list_instances(const weir__host_job *job, const char *assembly, weir__bytes *listing) {
    size_t index = 0;
    WEIR__EACH_WORD (instance, &job->instances) {
        WEIR__BYTES(label);
        weir__bytes_print(&label, "\n" INSTANCE_MARK "%zu:", index++);
        const char *at = label.has_failed ? NULL : strstr(assembly, label.data);
        listing->has_failed |= label.has_failed;
        if (!at || listing->has_failed)
            continue;
        at = strchrnul(at + label.size, '.');
        at += strcspn(at, " \t");
        at += strspn(at, " \t");
        weir__list_alias(at, strcspn(at, " \t\n"), instance, listing);
    }
}

static weir_status add_table(const weir__host_job *job, weir__bytes *listing) {
    WEIR__BYTES(assembly);
    WEIR__BYTES(table);
    WEIR__TRY(weir__read_file(job->folder, "code.s", &assembly));
    list_entries(assembly.data, &table, listing);
    list_instances(job, assembly.data, listing);
    weir__bytes_print(&assembly,
                      "\n.section .data.rel.ro,\"aw\"\n.balign 8\n.globl weir_cpu_entries\n"
                      "weir_cpu_entries:\n%s.quad 0, 0\n",
                      weir__bytes_text(&table));
    /* LeakSanitizer crashes on some less aligned blocks of TLS. The link keeps this symbol. */
    weir__bytes_print(&assembly, ".section .tbss.weir,\"awT\",%%nobits\n.balign 64\n"
                                 ".globl weir_cpu_aligned\nweir_cpu_aligned:\n.zero 1\n");
    WEIR__TRY(weir__bytes_check(listing));
    WEIR__TRY(weir__bytes_check(&table));
    WEIR__TRY(weir__bytes_check(&assembly));
    return weir__write_file(job->folder, "code.s", assembly.data, assembly.size);
}

static bool is_instrumented(const weir__host_job *job) {
    WEIR__EACH_WORD (flag, &job->flags)
        if (strncmp(flag, "-fsanitize", strlen("-fsanitize")) == 0)
            return true;
    return false;
}

static weir_status link_image(const weir__host_job *job, weir__code *out) {
    static const char exports[] = "{ global: weir_cpu_entries; local: *; };\n";
    WEIR__BYTES(command);
    WEIR__TRY(weir__write_file(job->folder, "exports", exports, strlen(exports)));
    begin_command(job, &command);
    add_words(job,
              WORDS("-shared", "-o", "@code.so", "@code.s", "-Xlinker", "--version-script=@exports",
                    "-Wl,--gc-sections,--as-needed,-u,weir_cpu_aligned", "-lm"),
              &command);
    /* Clang's assembler warns about the debugging records of Clang's own output. */
    weir__bytes_add_word(&command, "-Wa,--no-warn");
    /* A sanitizer's own functions are the program's to provide. */
    weir_status status = WEIR_ERR_COMPILE;
    if (!is_instrumented(job)) {
        const size_t log_size = out->log.size;
        weir__bytes_add_word(&command, "-Wl,-z,defs");
        status = weir__spawn(&command, &out->log);
        if (status == WEIR_ERR_COMPILE)
            weir__bytes_truncate(&out->log, log_size);
    }
    /* Not at first, as the linker counts it as needed even by code that it then discards. */
    if (status == WEIR_ERR_COMPILE) {
        weir__bytes_add_word(&command, "-lstdc++");
        status = weir__spawn(&command, &out->log);
    }
    WEIR__TRY(status);
    return weir__read_file(job->folder, "code.so", &out->image);
}

weir_status weir__compile_for_host(const weir__host_job *job, weir__code *out) {
    WEIR__BYTES(headers);
    weir__bytes_print(&headers, "%s/include", job->folder);
    WEIR__TRY(weir__bytes_check(&headers));
    WEIR__TRY(weir__write_cpu_headers(headers.data));
    WEIR__TRY(make_assembly(job, &out->log));
    WEIR__TRY(add_table(job, &out->listing));
    return link_image(job, out);
}
