add_executable(example-hello hello.c)
target_link_libraries(example-hello PRIVATE weir::weir)

add_executable(example-relay relay.c)
target_link_libraries(example-relay PRIVATE weir::weir)
weir_add_kernels(example-relay relay_kernels relay.cu)

add_executable(example-roots roots.c)
target_link_libraries(example-roots PRIVATE weir::weir)
weir_add_kernels(example-roots roots_kernels roots.cu)

add_subdirectory(cameras)

if(TARGET weir_image)
    add_subdirectory(fluid)
    add_subdirectory(viewserver)
else()
    message(STATUS "example-fluid and example-viewserver are left out, as they need WEIR_BUILD_TOOLS")
endif()
