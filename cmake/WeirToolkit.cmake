# Finds the CUDA Toolkit's headers. weir links none of its libraries.
find_program(WEIR_NVCC nvcc
    HINTS "${CUDAToolkit_ROOT}" ENV CUDAToolkit_ROOT ENV CUDA_PATH ENV CUDA_HOME
    PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(WEIR_NVCC AND NOT WEIR_CUDA_INCLUDE_DIR)
    # nvcc may be a wrapper script far from its toolkit, so ask it where its headers are.
    execute_process(COMMAND "${WEIR_NVCC}" --dryrun -E -x cu /dev/null
                    OUTPUT_QUIET ERROR_VARIABLE steps)
    string(REGEX MATCH "#\\$ INCLUDES=\"-I([^\"]+)\"" steps "${steps}")
    set(reported "${CMAKE_MATCH_1}")
    file(REAL_PATH "${WEIR_NVCC}" toolkit)
    get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
    find_path(WEIR_CUDA_INCLUDE_DIR cudaTypedefs.h
        HINTS ${reported} "${toolkit}/targets/x86_64-linux" "${toolkit}/targets/sbsa-linux"
              "${toolkit}"
        PATH_SUFFIXES include)
endif()
if(NOT WEIR_NVCC OR NOT WEIR_CUDA_INCLUDE_DIR)
    message(FATAL_ERROR "weir builds with the CUDA Toolkit's nvcc and headers, 12.8 or later. "
                        "Install it (scripts/test can), or set CUDAToolkit_ROOT to where it is.")
endif()
