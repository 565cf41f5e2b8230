#include "compile/headers.h"

#include <string.h>

/* Each row is a symbol, the folder under the source's root, and the name that is included. */
#define FILES(X)                                                                                   \
    X(abi, "include/", "weir/kernel/abi.h")                                                        \
    X(prelude, "kernels/cpu/", "weir/prelude.hpp")                                                 \
    X(atomics, "kernels/cpu/", "weir/atomics.hpp")                                                 \
    X(collectives, "kernels/cpu/", "weir/collectives.hpp")                                         \
    X(groups, "kernels/cpu/", "weir/groups.hpp")                                                   \
    X(halves, "kernels/cpu/", "weir/halves.hpp")                                                   \
    X(intrinsics, "kernels/cpu/", "weir/intrinsics.hpp")                                           \
    X(maths, "kernels/cpu/", "weir/maths.hpp")                                                     \
    X(textures, "kernels/cpu/", "weir/textures.hpp")                                               \
    X(threads, "kernels/cpu/", "weir/threads.hpp")                                                 \
    X(vectors, "kernels/cpu/", "weir/vectors.hpp")                                                 \
    X(warps, "kernels/cpu/", "weir/warps.hpp")

#define EMBED(symbol, folder, name)                                                                \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl weir__" #symbol "_text\n"                                                      \
            ".hidden weir__" #symbol "_text\n"                                                     \
            "weir__" #symbol "_text:\n"                                                            \
            ".incbin \"" WEIR_SOURCE_DIR "/" folder name "\"\n"                                    \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char weir__##symbol##_text[] __attribute__((visibility("hidden")));
FILES(EMBED)

#define GROUPS "#include <weir/groups.hpp>\n"
#define HALVES "#include <weir/halves.hpp>\n"
#define ROW(symbol, folder, name) {name, weir__##symbol##_text},

static const struct {
    const char *name;
    const char *text;
    bool is_toolkits; /* The Toolkit's own comes first, as a host compiler sees it. */
} headers[] = {
    FILES(ROW){"cooperative_groups.h", GROUPS},
    {"cooperative_groups/memcpy_async.h", GROUPS},
    {"cooperative_groups/reduce.h", GROUPS},
    {"cooperative_groups/scan.h", GROUPS},
    {"cuda_pipeline.h", ""},
    {"cuda_pipeline_primitives.h", ""},
    {"device_atomic_functions.h", ""},
    {"device_functions.h", ""},
    {"device_launch_parameters.h", ""},
    {"math_functions.h", ""},
    {"cuda/barrier", "#error the CPU device has no cuda::barrier\n"},
    {"cuda/pipeline", "#error the CPU device has no cuda::pipeline\n"},
    {"cuda_bf16.h", HALVES, true},
    {"cuda_fp16.h", HALVES, true},
    {"cuda_fp8.h", HALVES, true},
    {"cuComplex.h", "", true},
    {"curand_kernel.h", "", true},
    {"cuda/atomic", "", true},
    {"cuda/std/array", "", true},
    {"cuda/std/atomic", "", true},
    {"cuda/std/complex", "", true},
    {"cuda/std/cstddef", "", true},
    {"cuda/std/cstdint", "", true},
    {"cuda/std/limits", "", true},
    {"cuda/std/tuple", "", true},
    {"cuda/std/type_traits", "", true},
    {"cuda/std/utility", "", true},
};

/* With these macros, the Toolkit's headers would use inline PTX. */
static void include_for_host(const char *name, weir__bytes *out) {
    weir__bytes_print(out,
                      "#pragma push_macro(\"__CUDACC__\")\n"
                      "#pragma push_macro(\"__CUDA_ARCH__\")\n"
                      "#undef __CUDACC__\n"
                      "#undef __CUDA_ARCH__\n"
                      "#include_next <%s>\n"
                      "#pragma pop_macro(\"__CUDA_ARCH__\")\n"
                      "#pragma pop_macro(\"__CUDACC__\")\n",
                      name);
}

weir_status weir__write_cpu_headers(const char *folder) {
    for (size_t i = 0; i < WEIR__COUNT(headers); i++) {
        WEIR__BYTES(text);
        if (headers[i].is_toolkits)
            include_for_host(headers[i].name, &text);
        weir__bytes_add(&text, headers[i].text, strlen(headers[i].text));
        WEIR__TRY(weir__bytes_check(&text));
        WEIR__TRY(weir__write_file(folder, headers[i].name, text.data, text.size));
    }
    return WEIR_OK;
}

const char *weir__cpu_header(size_t index) {
    return index < WEIR__COUNT(headers) ? headers[index].text : NULL;
}
