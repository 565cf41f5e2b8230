# libweir's own kernels need this command, so it takes the few files of src/ that it shares.
set(shared base/error.c base/memory.c base/text.c compile/bytes.c compile/code.c
           compile/headers.c compile/host.c compile/names.c compile/spawn.c compile/tokens.c
           compile/translate.c)
list(TRANSFORM shared PREPEND "${PROJECT_SOURCE_DIR}/src/")
add_executable(weir-kernels main.c output.c ${shared})
add_executable(weir::kernels ALIAS weir-kernels)
set_target_properties(weir-kernels PROPERTIES EXPORT_NAME kernels)
target_include_directories(weir-kernels PRIVATE "${PROJECT_SOURCE_DIR}/src"
                                                "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(weir-kernels PRIVATE DEFAULT_ARCHITECTURES="75,80-real,90")
weir_take_from_archive(weir-kernels supc++ __gcclibcxx_demangle_callback)
weir_embed_cpu_headers()
