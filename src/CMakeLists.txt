file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(weir_objects OBJECT ${sources})
set_target_properties(weir_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                              C_VISIBILITY_PRESET hidden)
target_include_directories(weir_objects PRIVATE . "${PROJECT_SOURCE_DIR}/include"
                                                "${PROJECT_SOURCE_DIR}/kernels")
target_include_directories(weir_objects SYSTEM PRIVATE "${WEIR_CUDA_INCLUDE_DIR}")
target_link_libraries(weir_objects PRIVATE PkgConfig::weir_libuv)
# These two files are weir's part of a kernel launch, which takes a few hundred nanoseconds.
set_source_files_properties(ops/launch.c stream/enqueue.c PROPERTIES
                            COMPILE_OPTIONS "$<$<CONFIG:RelWithDebInfo>:-O3>")
# A fiber's first function never returns, which would unbalance ThreadSanitizer's record of calls.
set_source_files_properties(driver/cpu/fiber.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
weir_embed_cpu_headers()
weir_add_kernels(weir_objects weir__builtin_kernels "${PROJECT_SOURCE_DIR}/kernels/builtin.cu")
weir_add_kernels(weir_objects weir__condition_kernels
                 "${PROJECT_SOURCE_DIR}/kernels/conditions.cu")

add_library(weir SHARED $<TARGET_OBJECTS:weir_objects>)
add_library(weir_static STATIC $<TARGET_OBJECTS:weir_objects>)
foreach(library IN ITEMS weir weir_static)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME weir)
    target_include_directories(${library} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
    target_link_libraries(${library} PUBLIC PkgConfig::weir_libuv
                                     PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
    weir_take_from_archive(${library} boost_context make_fcontext jump_fcontext ontop_fcontext)
    weir_take_from_archive(${library} supc++ __gcclibcxx_demangle_callback)
    add_library(weir::${library} ALIAS ${library})
endforeach()

set_target_properties(weir PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                      LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/weir.map")
# nodelete: weir's threads, and the driver's callbacks into it, can outlive a dlclose.
target_link_options(weir PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/weir.map"
                                 "LINKER:-z,nodelete")

# For tests and benchmarks, which reach the driver table behind the public API.
add_library(weir_internal INTERFACE)
target_include_directories(weir_internal INTERFACE .)
target_include_directories(weir_internal SYSTEM INTERFACE "${WEIR_CUDA_INCLUDE_DIR}")
target_link_libraries(weir_internal INTERFACE weir_static Threads::Threads)
