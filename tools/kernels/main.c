/* weir-kernels: compiles a file of CUDA C++ for GPUs and for the CPU device, into one C file. */
#include <getopt.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compile/host.h"
#include "compile/spawn.h"
#include "output.h"

static const char usage[] =
    "Usage: weir-kernels [OPTION...] NAME SOURCE\n"
    "\n"
    "Compiles SOURCE, a file of CUDA C++, for GPUs and for weir's CPU device. It writes NAME.c, "
    "to\n"
    "compile into the program, and NAME.h, which declares the `weir_kernels NAME` for\n"
    "weir_module_create. NAME.work holds the files in between.\n"
    "\n"
    "  -o, --output DIR          where to write (default: .)\n"
    "  -I DIR, -D NAME[=VALUE]   for both compilers\n"
    "      --arch LIST           GPU code, between commas: N-real is machine code, N-virtual is\n"
    "                            PTX, and N is both (default: " DEFAULT_ARCHITECTURES ")\n"
    "      --gpu-only            make no code for the CPU device\n"
    "      --nvcc PROGRAM        (default: nvcc)\n"
    "      --nvcc-option OPTION  one more argument for it\n"
    "      --cc PROGRAM          GCC or Clang, for the CPU device (default: cc)\n"
    "      --cc-option OPTION    one more argument for it, such as -g or -fsanitize=address\n"
    "      --depfile             also write NAME.d, with the files that NAME.c depends on\n"
    "  -h, --help                show this text\n";

typedef struct request {
    const char *name;
    const char *output;
    const char *architectures;
    const char *nvcc;
    bool is_gpu_only;
    bool has_depfile;
    weir__bytes nvcc_options;
    weir__host_job host;
    weir__bytes work;   /* The folder. */
    weir__bytes target; /* The path of NAME.c, for a rule of Make. */
} request;

static bool is_identifier(const char *name) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return name[0] > '9' && name[strspn(name, letters)] == '\0';
}

static void take_option(request *r, int option) {
    switch (option) {
    case 'o': r->output = optarg; break;
    case 'a': r->architectures = optarg; break;
    case 'n': r->nvcc = optarg; break;
    case 'c': r->host.compiler = optarg; break;
    case 'g': r->is_gpu_only = true; break;
    case 'd': r->has_depfile = true; break;
    case 'C': weir__bytes_add_word(&r->host.flags, optarg); break;
    case 'N':
        weir__bytes_add_word(&r->nvcc_options, optarg);
        /* Both have to read the same language. The CPU device's headers need C++17. */
        if (strstr(optarg, "-std=c++2"))
            weir__bytes_print(&r->host.flags, "-std=gnu%s%c", strchr(optarg, '+'), 0);
        break;
    default: /* -I and -D */
        weir__bytes_print(&r->nvcc_options, "-%c%s%c", option, optarg, 0);
        weir__bytes_print(&r->host.preprocessor_flags, "-%c%s%c", option, optarg, 0);
    }
}

/* The exit status, or -1 to go on. */
static int read_arguments(int argc, char **argv, request *r) {
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"arch", required_argument, NULL, 'a'},
                                            {"gpu-only", no_argument, NULL, 'g'},
                                            {"nvcc", required_argument, NULL, 'n'},
                                            {"nvcc-option", required_argument, NULL, 'N'},
                                            {"cc", required_argument, NULL, 'c'},
                                            {"cc-option", required_argument, NULL, 'C'},
                                            {"depfile", no_argument, NULL, 'd'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    int option;
    while ((option = getopt_long(argc, argv, "o:I:D:h", options, NULL)) > 0 && option != '?') {
        if (option == 'h')
            return fputs(usage, stdout) < 0;
        take_option(r, option);
    }
    if (option == '?' || argc - optind != 2) {
        fputs(usage, stderr);
        return 2;
    }
    r->name = argv[optind];
    r->host.source = argv[optind + 1];
    if (is_identifier(r->name))
        return -1;
    fprintf(stderr, "weir-kernels: NAME is \"%s\", but must be an identifier of C\n", r->name);
    return 2;
}

static weir_status add_architectures(const char *list, weir__bytes *command) {
    for (const char *at = list; *(at += strspn(at, ",; "));) {
        const int length = (int)strcspn(at, "-,; ");
        const char *kind = at + length;
        const bool is_real = strncmp(kind, "-real", strlen("-real")) == 0;
        const bool is_virtual = strncmp(kind, "-virtual", strlen("-virtual")) == 0;
        if (*at < '1' || *at > '9' || (*kind == '-' && !is_real && !is_virtual))
            return weir__invalid("--arch is \"%s\", but takes a list such as %s", list,
                                 DEFAULT_ARCHITECTURES);
        for (int is_ptx = is_virtual; is_ptx <= !is_real; is_ptx++)
            weir__bytes_print(command, "-gencode=arch=compute_%.*s,code=%s_%.*s%c", length, at,
                              is_ptx ? "compute" : "sm", length, at, 0);
        at += strcspn(at, ",; ");
    }
    return WEIR_OK;
}

static void add_depfile_options(const request *r, const char *name, weir__bytes *command) {
    weir__bytes_print(command, "-MD%c-MF%c%s/%s%c-MT%c%s%c", 0, 0, r->work.data, name, 0, 0,
                      r->target.data, 0);
}

/* nvcc keeps the PTX of each architecture. A kernel may be in only some of them. */
static weir_status list_gpu_kernels(const char *kept, weir__bytes *listing) {
    WEIR__BYTES(pattern);
    WEIR__BYTES(ptx);
    glob_t found;
    for (const char *at = kept; *at; at++)
        weir__bytes_print(&pattern, "%s%c", *at == '/' ? "" : "\\", *at);
    weir__bytes_print(&pattern, "/*.ptx");
    WEIR__TRY(weir__bytes_check(&pattern));
    weir_status status = WEIR_OK;
    if (glob(pattern.data, 0, NULL, &found) != 0)
        return status;
    for (size_t i = 0; i < found.gl_pathc && status == WEIR_OK; i++)
        status = weir__read_file(kept, strrchr(found.gl_pathv[i], '/') + 1, &ptx);
    globfree(&found);
    weir__list_ptx(weir__bytes_text(&ptx), listing);
    return status;
}

static weir_status compile_for_gpus(const request *r, weir__code *out) {
    WEIR__BYTES(command);
    WEIR__BYTES(kept);
    weir__bytes_print(&kept, "%s/nvcc", r->work.data);
    WEIR__TRY(weir__bytes_check(&kept));
    WEIR__TRY(weir__write_file(kept.data, "code.fatbin", "", 0));
    const char *words[] = {r->nvcc,
                           "-x",
                           "cu",
                           "-fatbin",
                           "-O3",
                           "-lineinfo",
                           "-Xfatbin=-compress-all",
                           "--keep",
                           "--keep-dir",
                           kept.data,
                           r->host.source,
                           "-o"};
    for (size_t i = 0; i < WEIR__COUNT(words); i++)
        weir__bytes_add_word(&command, words[i]);
    weir__bytes_print(&command, "%s/code.fatbin%c", kept.data, 0);
    WEIR__TRY(add_architectures(r->architectures, &command));
    weir__bytes_add(&command, r->nvcc_options.data, r->nvcc_options.size);
    add_depfile_options(r, "gpu.d", &command);
    weir_status status = weir__spawn(&command, &out->log);
    if (status == WEIR_OK)
        status = weir__read_file(kept.data, "code.fatbin", &out->image);
    if (status == WEIR_OK)
        status = list_gpu_kernels(kept.data, &out->listing);
    weir__remove_folder(kept.data);
    return status;
}

/* nvcc may be a wrapper script far from its Toolkit, so this asks it where its headers are. */
static weir_status find_toolkit(const char *nvcc, weir__bytes *folder) {
    static const char mark[] = "#$ INCLUDES=\"-I";
    WEIR__BYTES(command);
    WEIR__BYTES(steps);
    const char *words[] = {nvcc, "--dryrun", "-E", "-x", "cu", "/dev/null"};
    for (size_t i = 0; i < WEIR__COUNT(words); i++)
        weir__bytes_add_word(&command, words[i]);
    WEIR__TRY(weir__spawn(&command, &steps));
    const char *found = strstr(weir__bytes_text(&steps), mark);
    if (found)
        weir__bytes_add(folder, found + strlen(mark), strcspn(found + strlen(mark), "\""));
    return weir__bytes_check(folder);
}

static weir_status compile_for_cpu(request *r, weir__code *out) {
    WEIR__BYTES(toolkit);
    WEIR__TRY(find_toolkit(r->nvcc, &toolkit));
    add_depfile_options(r, "cpu.d", &r->host.preprocessor_flags);
    weir__host_job job = r->host;
    job.toolkit = toolkit.data;
    job.folder = r->work.data;
    const weir_status status = weir__compile_for_host(&job, out);
    if (status == WEIR_ERR_COMPILE)
        weir__bytes_print(
            &out->log,
            "weir-kernels: nvcc compiles %s, but %s cannot for the CPU device.\n"
            "If it needs what only a GPU has, such as inline PTX, tensor cores or CUB, add "
            "GPU_ONLY to\nweir_add_kernels (or --gpu-only), or put that code under "
            "#ifndef WEIR_CPU_DEVICE.\n",
            job.source, job.compiler);
    return status;
}

static weir_status write_depfile(const request *r) {
    WEIR__BYTES(rules);
    WEIR__BYTES(name);
    WEIR__TRY(weir__read_file(r->work.data, "gpu.d", &rules));
    if (!r->is_gpu_only)
        WEIR__TRY(weir__read_file(r->work.data, "cpu.d", &rules));
    weir__bytes_print(&name, "%s.d", r->name);
    WEIR__TRY(weir__bytes_check(&name));
    return weir__write_file(r->output, name.data, rules.data, rules.size);
}

static weir_status build(request *r, weir__code *gpu, weir__code *cpu) {
    weir__bytes_print(&r->work, "%s/%s.work", r->output, r->name);
    /* The compilers copy this into their rules as it is, so it has Make's escapes. */
    for (const char *at = r->output; *at; at++)
        weir__bytes_print(&r->target, "%s%c",
                          strchr(" \t#", *at) ? "\\"
                          : *at == '$'        ? "$"
                                              : "",
                          *at);
    weir__bytes_print(&r->target, "/%s.c", r->name);
    WEIR__TRY(weir__bytes_check(&r->work));
    WEIR__TRY(weir__bytes_check(&r->target));
    WEIR__TRY(weir__bytes_check(&r->nvcc_options));
    WEIR__TRY(compile_for_gpus(r, gpu));
    if (!r->is_gpu_only)
        WEIR__TRY(compile_for_cpu(r, cpu));
    if (r->has_depfile)
        WEIR__TRY(write_depfile(r));
    return write_bundle(r->output, r->name, gpu, r->is_gpu_only ? NULL : cpu);
}

int main(int argc, char **argv) {
    request r = {.output = ".", DEFAULT_ARCHITECTURES, "nvcc", .host.compiler = "cc"};
    weir__code gpu = {0};
    weir__code cpu = {0};
    int result = read_arguments(argc, argv, &r);
    if (result < 0) {
        weir__name_call("weir-kernels", NULL);
        const weir_status status = build(&r, &gpu, &cpu);
        fprintf(stderr, "%s%s", weir__bytes_text(&gpu.log), weir__bytes_text(&cpu.log));
        if (status != WEIR_OK && status != WEIR_ERR_COMPILE)
            fprintf(stderr, "%s\n", weir_last_error());
        result = status != WEIR_OK;
    }
    weir__code_free(&gpu);
    weir__code_free(&cpu);
    weir__host_job_free(&r.host);
    weir__bytes_free(&r.nvcc_options);
    weir__bytes_free(&r.work);
    weir__bytes_free(&r.target);
    return result;
}
