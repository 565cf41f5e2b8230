# What libweir and weir-kernels take in whole at build time, so that their users need none of it.

# weir_take_from_archive(<target> <library> <function>...)
#
# Adds those functions of lib<library>.a to <target>, renamed to weir__<function>. They then end up
# in libweir.a too, and cannot clash with a program's own copy.
function(weir_take_from_archive target library)
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${target}-${library}.o")
    execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=lib${library}.a
                    OUTPUT_VARIABLE known OUTPUT_STRIP_TRAILING_WHITESPACE)
    get_filename_component(known "${known}" DIRECTORY)
    string(MAKE_C_IDENTIFIER "WEIR_${library}_ARCHIVE" archive)
    find_library(${archive} lib${library}.a HINTS "${known}")
    if(NOT ${archive})
        message(FATAL_ERROR "weir needs lib${library}.a. On Debian, libboost-context-dev has "
                            "libboost_context.a, and g++ has libsupc++.a.")
    endif()
    set(wanted "")
    set(renames "")
    foreach(function IN LISTS ARGN)
        string(REGEX REPLACE "^__" "" name "${function}")
        list(APPEND wanted -u ${function})
        # GNU's objcopy keeps a symbol global by its new name, and LLVM's by its old one.
        list(APPEND renames --redefine-sym ${function}=weir__${name} -G weir__${name} -G ${function})
    endforeach()
    # The compiler tells the linker the machine, which lld cannot tell from an archive.
    set(link "${CMAKE_C_COMPILER}" -r -nostdlib -Wl,--build-id=none)
    if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
        list(APPEND link "--target=${CMAKE_C_COMPILER_TARGET}")
    endif()
    add_custom_command(
        OUTPUT "${object}"
        COMMAND ${link} ${wanted} -o "${object}" "${${archive}}"
        COMMAND "${CMAKE_OBJCOPY}" ${renames} "${object}"
        DEPENDS "${${archive}}"
        VERBATIM)
    target_sources(${target} PRIVATE "${object}")
endfunction()

# For the targets of the calling folder that compile src/compile/headers.c.
function(weir_embed_cpu_headers)
    file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/cpu/weir/*")
    set_source_files_properties(
        "${PROJECT_SOURCE_DIR}/src/compile/headers.c" PROPERTIES
        COMPILE_DEFINITIONS "WEIR_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\""
        OBJECT_DEPENDS "${headers};${PROJECT_SOURCE_DIR}/include/weir/kernel/abi.h")
endfunction()
