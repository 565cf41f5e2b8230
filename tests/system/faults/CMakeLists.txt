find_path(WEIR_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

set(lists "${PROJECT_SOURCE_DIR}/src/driver/entry_points.h"
          "${PROJECT_SOURCE_DIR}/src/driver/graphics_entry_points.h")
add_custom_command(
    OUTPUT signatures.inc
    COMMAND "${CMAKE_COMMAND}" "-DHEADERS=${lists}" "-DTYPEDEFS=${WEIR_CUDA_INCLUDE_DIR}/cudaTypedefs.h"
            -DOUTPUT=signatures.inc -P "${CMAKE_CURRENT_SOURCE_DIR}/signatures.cmake"
    DEPENDS ${lists} signatures.cmake
    VERBATIM)

weir_add_suite(faults main.c inject.c run.c sweep.c blit.c core.c texture.c graph.c held.c interop.c
               ../../interop/gl/fake.c "${CMAKE_CURRENT_BINARY_DIR}/signatures.inc"
               LIBRARIES weir_test_kernels_kit)
target_include_directories(test-faults PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(test-faults SYSTEM PRIVATE "${WEIR_DLPACK_INCLUDE_DIR}")
weir_add_kernels(test-faults fault_kernels kernels.cu)
