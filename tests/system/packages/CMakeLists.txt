# scripts/check-packages builds these projects. This gives clang-tidy the flags and header of one.
add_library(weir_package_app OBJECT blocks/app.c)
target_link_libraries(weir_package_app PRIVATE weir)
weir_add_kernels(weir_package_app app_kernels blocks/app.cu)
