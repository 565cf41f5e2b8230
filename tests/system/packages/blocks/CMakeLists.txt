# A project of only C, with a file of ordinary CUDA C++. Its Makefile and meson.build come from
# docs/compiling.md.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES C)

find_package(weir 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app PRIVATE weir::weir)
weir_add_kernels(app app_kernels app.cu)
