# weir beside the CUDA runtime, cuBLAS, PyTorch and CuPy, and against OpenCV, Pillow and ffmpeg. All
# but that last test need a GPU, and none is instrumented.
if(WEIR_SANITIZE)
    return()
endif()

function(add_neighbour_test name)
    add_test(NAME cuda.${name} COMMAND ${ARGN})
    set_tests_properties(cuda.${name} PROPERTIES ENVIRONMENT WEIR_DEVICE=cuda:0 LABELS cuda
                         SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

# Beside the programs, so that they travel in a bundle and find the library in the same way there.
set(scripts "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/neighbours")
foreach(file IN ITEMS python.sh binding.py exchange.py torch_graph.py images.py
                      references.sh references.py torch_tensor.py)
    configure_file(${file} "${scripts}/${file}" COPYONLY)
endforeach()
add_neighbour_test(torch_graph "${scripts}/python.sh" "${scripts}/torch_graph.py")
add_neighbour_test(torch_dlpack "${scripts}/python.sh" "${scripts}/exchange.py" torch)
add_neighbour_test(cupy_dlpack "${scripts}/python.sh" "${scripts}/exchange.py" cupy)
add_neighbour_test(torch_tensor "${scripts}/python.sh" "${scripts}/torch_tensor.py")
add_neighbour_test(blit_references "${scripts}/references.sh")
add_test(NAME cpu.blit_references COMMAND "${scripts}/references.sh")
set_tests_properties(cpu.blit_references PROPERTIES ENVIRONMENT WEIR_DEVICE=cpu LABELS cpu
                     SKIP_RETURN_CODE 77 TIMEOUT 300)

add_executable(test-cublas cublas.c)
target_link_libraries(test-cublas PRIVATE weir_test_support ${CMAKE_DL_LIBS})
add_neighbour_test(cublas test-cublas)

find_library(WEIR_CUDART_STATIC cudart_static
             HINTS "${WEIR_CUDA_INCLUDE_DIR}/../lib64" "${WEIR_CUDA_INCLUDE_DIR}/../lib")
if(NOT WEIR_CUDART_STATIC)
    add_neighbour_test(runtime sh -c "echo 'skipped: the Toolkit has no static runtime' && exit 77")
    return()
endif()
add_custom_command(OUTPUT runtime_kernels.o
    COMMAND "${WEIR_NVCC}" -c -arch=compute_75 -Xcompiler=-fPIC -o runtime_kernels.o
            "${CMAKE_CURRENT_SOURCE_DIR}/runtime_kernels.cu"
    DEPENDS runtime_kernels.cu runtime_kernels.h VERBATIM)
add_executable(test-runtime runtime.c runtime_kernels.o)
target_link_libraries(test-runtime PRIVATE weir_test_support "${WEIR_CUDART_STATIC}" stdc++ rt
                                           ${CMAKE_DL_LIBS})
add_neighbour_test(runtime test-runtime)
