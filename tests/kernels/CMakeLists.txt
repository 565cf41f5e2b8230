add_library(weir_test_kernels_kit STATIC kit.c scratch.c)
target_link_libraries(weir_test_kernels_kit PUBLIC weir_test_support)

weir_add_suite(kernel-language language.c LIBRARIES weir_test_kernels_kit)
weir_add_kernels(test-kernel-language language_kernels language.cu)
weir_add_kernels(test-kernel-language sampling_kernels sampling.cu)
weir_add_kernels(test-kernel-language extra_kernels extras.cu)
weir_add_kernels(test-kernel-language gpu_only_kernels gpu_only.cu GPU_ONLY)

weir_add_suite(kernel-blocks blocks.c LIBRARIES weir_test_kernels_kit)
weir_add_kernels(test-kernel-blocks blocks_kernels blocks.cu)

weir_add_suite(kernel-version1 version1.c CPU_ONLY LIBRARIES weir_test_kernels_kit)

weir_add_suite(kernel-source source.c LIBRARIES weir_test_kernels_kit)
weir_add_suite(kernel-cache disk_cache.c CPU_ONLY LIBRARIES weir_test_kernels_kit)
# So that these find the Toolkit's headers and NVRTC, wherever it is.
file(REAL_PATH "${WEIR_NVCC}" toolkit)
get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
set_tests_properties(cpu.kernel-source cuda.kernel-source cpu.kernel-cache PROPERTIES
                     ENVIRONMENT_MODIFICATION "CUDA_PATH=set:${toolkit}")

enable_language(CXX)
weir_add_suite(cpp cpp.cpp)
set_target_properties(test-cpp PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF)
weir_add_kernels(test-cpp cpp_kernels cpp.cu)

add_test(NAME kernels.command COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/command.sh"
                                      $<TARGET_FILE:weir-kernels> "${WEIR_NVCC}" "${CMAKE_C_COMPILER}")
set_tests_properties(kernels.command PROPERTIES LABELS kernels TIMEOUT 300)
