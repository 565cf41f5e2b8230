# weir_add_kernels(<target> <name> <source> [GPU_ONLY] [OPTIONS <nvcc option>...])
#
# Compiles <source>, a file of CUDA C++, for both devices and links the result into <target>. The
# target's sources then `#include "<name>.h"` and pass `&<name>` to weir_module_create. Both compilers
# get the target's include directories and definitions. With GPU_ONLY, only nvcc compiles it.
include_guard(GLOBAL)

set(WEIR_CUDA_ARCHITECTURES "75;80-real;90" CACHE STRING
    "GPU code to embed: N-real is machine code, N-virtual is PTX, and N is both")

# Those of the target's flags that choose the machine, optimization, debugging and sanitizers.
function(weir_list_host_options target out)
    string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
    separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${type}}")
    if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
        list(APPEND flags "--target=${CMAKE_C_COMPILER_TARGET}")
    endif()
    if(CMAKE_SYSROOT)
        list(APPEND flags "--sysroot=${CMAKE_SYSROOT}")
    endif()
    set(wanted "^(-[fgmO]|--(coverage|target=|sysroot=))")
    list(FILTER flags INCLUDE REGEX "${wanted}")
    list(TRANSFORM flags PREPEND --cc-option=)
    set(own "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_OPTIONS>,INCLUDE,${wanted}>")
    set(${out} ${flags} "$<$<BOOL:${own}>:--cc-option=$<JOIN:${own},$<SEMICOLON>--cc-option=>>"
        PARENT_SCOPE)
endfunction()

function(weir_add_kernels target name source)
    cmake_parse_arguments(PARSE_ARGV 3 arg GPU_ONLY "" OPTIONS)
    if(NOT CMAKE_C_COMPILER_LOADED)
        message(FATAL_ERROR "weir_add_kernels generates C: add C to the languages of your project()")
    endif()
    find_program(WEIR_NVCC nvcc
        HINTS "${CUDAToolkit_ROOT}" ENV CUDAToolkit_ROOT ENV CUDA_PATH ENV CUDA_HOME
        PATHS /usr/local/cuda PATH_SUFFIXES bin)
    if(NOT WEIR_NVCC)
        message(FATAL_ERROR "weir_add_kernels needs nvcc: install the CUDA Toolkit, or set "
                            "CUDAToolkit_ROOT to where it is")
    endif()
    set(command weir::kernels)
    if(CMAKE_CROSSCOMPILING)
        # The one beside the library is for the other machine.
        find_program(WEIR_KERNELS_COMMAND weir-kernels REQUIRED NO_CMAKE_FIND_ROOT_PATH)
        set(command "${WEIR_KERNELS_COMMAND}")
    endif()

    get_filename_component(source "${source}" ABSOLUTE)
    set(dir "${CMAKE_CURRENT_BINARY_DIR}/${target}.kernels")
    set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
    set(definitions "$<FILTER:$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>,EXCLUDE,^_GNU_SOURCE$>")
    list(JOIN WEIR_CUDA_ARCHITECTURES , architectures)
    list(TRANSFORM arg_OPTIONS PREPEND --nvcc-option=)
    weir_list_host_options(${target} host_options)
    add_custom_command(
        OUTPUT "${dir}/${name}.c"
        BYPRODUCTS "${dir}/${name}.h"
        COMMAND ${command} --nvcc "${WEIR_NVCC}" --arch "${architectures}" ${arg_OPTIONS}
                --cc "${CMAKE_C_COMPILER}" ${host_options} "$<$<BOOL:${arg_GPU_ONLY}>:--gpu-only>"
                "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
                "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
                --depfile -o "${dir}" ${name} "${source}"
        DEPENDS "${source}" ${command}
        DEPFILE "${dir}/${name}.d"
        COMMENT "Compiling kernels ${name}"
        COMMAND_EXPAND_LISTS VERBATIM)

    file(MAKE_DIRECTORY "${dir}")
    target_sources(${target} PRIVATE "${dir}/${name}.c")
    target_include_directories(${target} PRIVATE "${dir}")
    target_link_libraries(${target} PRIVATE m)
endfunction()
