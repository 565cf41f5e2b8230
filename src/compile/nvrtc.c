#include "compile/nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compile/toolkit.h"

/* From nvrtc.h, which not every Toolkit has. Each function returns zero or an error. */
typedef struct program_st *program;
typedef const char *const *strings;
enum { OUT_OF_MEMORY = 1, MOST_ARCHITECTURES = 64 };

#define FUNCTIONS(X)                                                                               \
    X(Version, int *, int *)                                                                       \
    X(GetNumSupportedArchs, int *)                                                                 \
    X(GetSupportedArchs, int *)                                                                    \
    X(CreateProgram, program *, const char *, const char *, int, strings, strings)                 \
    X(DestroyProgram, program *)                                                                   \
    X(AddNameExpression, program, const char *)                                                    \
    X(CompileProgram, program, int, strings)                                                       \
    X(GetLoweredName, program, const char *, const char **)                                        \
    X(GetProgramLogSize, program, size_t *)                                                        \
    X(GetProgramLog, program, char *)                                                              \
    X(GetPTXSize, program, size_t *)                                                               \
    X(GetPTX, program, char *)                                                                     \
    X(GetCUBINSize, program, size_t *)                                                             \
    X(GetCUBIN, program, char *)

typedef struct nvrtc {
#define FIELD(name, ...) int (*name)(__VA_ARGS__);
    FUNCTIONS(FIELD)
} nvrtc;

static weir_status find_functions(void *library, nvrtc *out) {
#define FIND(name, ...)                                                                            \
    if (!(*(void **)&out->name = dlsym(library, "nvrtc" #name)))                                   \
        return weir__fail(WEIR_ERR_UNSUPPORTED, "NVRTC lacks nvrtc" #name);
    FUNCTIONS(FIND)
    return WEIR_OK;
}

/* NVRTC opens this library by its bare name, and so finds it only on the loader's path. */
static void open_builtins(void *library, const nvrtc *rtc) {
    char folder[PATH_MAX];
    char path[2 * PATH_MAX];
    int major;
    int minor;
    if (!weir__path_of_library(library, folder) || rtc->Version(&major, &minor) != 0)
        return;
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, major, minor);
    dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

weir_status weir__nvrtc_open(uint32_t driver_version, void **library) {
    nvrtc rtc;
    *library = weir__open_toolkit_library("nvrtc", driver_version, false);
    if (!*library)
        return weir__fail(
            WEIR_ERR_UNSUPPORTED,
            "source needs NVRTC, but libnvrtc.so.%u was not found; install it, or set "
            "CUDA_PATH to its Toolkit",
            driver_version / 1000);
    WEIR__TRY(find_functions(*library, &rtc));
    open_builtins(*library, &rtc);
    return WEIR_OK;
}

/* For a GPU that is newer than NVRTC, the driver compiles PTX. */
static void add_architecture(const nvrtc *rtc, uint32_t wanted, weir__bytes *options) {
    int known[MOST_ARCHITECTURES];
    int count = 0;
    WEIR__EACH_WORD (option, options)
        if (weir__option_value(option, "-arch") || weir__option_value(option, "--gpu-architecture"))
            return;
    uint32_t best = 0;
    if (rtc->GetNumSupportedArchs(&count) == 0 && count <= MOST_ARCHITECTURES &&
        rtc->GetSupportedArchs(known) == 0)
        for (int i = 0; i < count; i++)
            best = (uint32_t)known[i] <= wanted ? WEIR__MAX(best, (uint32_t)known[i]) : best;
    weir__bytes_print(options, "-arch=%s_%u%c", best && best < wanted ? "compute" : "sm",
                      best ? best : wanted, 0);
}

static void take(program handle, int (*get_size)(program, size_t *), int (*get)(program, char *),
                 weir__bytes *out) {
    size_t size = 0;
    if (get_size(handle, &size) != 0 || size == 0)
        return;
    char *data = weir__alloc_raw(size);
    out->has_failed |= !data;
    if (data && get(handle, data) == 0)
        weir__bytes_add(out, data, size);
    weir__free(data);
}

static weir_status take_code(const nvrtc *rtc, program handle, const weir__source *source,
                             weir__code *out) {
    WEIR__BYTES(ptx);
    take(handle, rtc->GetPTXSize, rtc->GetPTX, &ptx);
    take(handle, rtc->GetCUBINSize, rtc->GetCUBIN, &out->image);
    if (!out->image.size)
        weir__bytes_add(&out->image, ptx.data, ptx.size);
    weir__list_ptx(weir__bytes_text(&ptx), &out->listing);
    WEIR__TRY(weir__bytes_check(&ptx));
    WEIR__EACH_WORD (instance, &source->instances) {
        const char *symbol;
        WEIR__TRY(weir__bytes_check(&out->listing));
        if (rtc->GetLoweredName(handle, instance, &symbol) == 0)
            weir__list_alias(symbol, strlen(symbol), instance, &out->listing);
    }
    WEIR__TRY(weir__bytes_check(&out->listing));
    WEIR__TRY(weir__bytes_check(&out->image));
    return out->image.size ? WEIR_OK : weir__invalid("source.options ask for no code that can run");
}

static weir_status run(const nvrtc *rtc, program handle, const weir__source *source,
                       const weir__bytes *options, weir__code *out) {
    size_t count;
    const char **words = weir__bytes_list_words(options, &count);
    if (!words)
        return WEIR_ERR_OUT_OF_MEMORY;
    int error = 0;
    WEIR__EACH_WORD (instance, &source->instances)
        error = error ? error : rtc->AddNameExpression(handle, instance);
    error = error ? error : rtc->CompileProgram(handle, (int)count, words);
    weir__free((void *)words);
    take(handle, rtc->GetProgramLogSize, rtc->GetProgramLog, &out->log);
    weir__bytes_truncate(&out->log, strlen(weir__bytes_text(&out->log)));
    if (error == OUT_OF_MEMORY)
        return weir__fail(WEIR_ERR_OUT_OF_MEMORY, "NVRTC ran out of memory");
    return error ? WEIR_ERR_COMPILE : take_code(rtc, handle, source, out);
}

static weir_status create_program(const nvrtc *rtc, const weir__source *source, program *out) {
    size_t count;
    const char **names = weir__bytes_list_words(&source->header_names, &count);
    const char **texts = weir__bytes_list_words(&source->header_texts, &count);
    const bool is_made = names && texts &&
                         rtc->CreateProgram(out, source->text.data, source->name.data, (int)count,
                                            texts, names) == 0;
    weir__free((void *)names);
    weir__free((void *)texts);
    return is_made ? WEIR_OK
                   : weir__fail(WEIR_ERR_OUT_OF_MEMORY, "NVRTC could not take the source");
}

weir_status weir__nvrtc_compile(void *library, const weir__source *source, uint32_t architecture,
                                const char *toolkit, weir__code *out) {
    WEIR__BYTES(options);
    nvrtc rtc;
    program handle;
    WEIR__TRY(find_functions(library, &rtc));
    weir__bytes_add(&options, source->options.data, source->options.size);
    add_architecture(&rtc, architecture, &options);
    if (toolkit)
        weir__bytes_print(&options, "-I%s%c-I%s/cccl%c", toolkit, 0, toolkit, 0);
    WEIR__TRY(create_program(&rtc, source, &handle));
    const weir_status status = run(&rtc, handle, source, &options, out);
    rtc.DestroyProgram(&handle);
    return status;
}
