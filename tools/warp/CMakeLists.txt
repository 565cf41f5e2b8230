# Geometry and the kernel. Whatever links this also links weir, shared or static.
add_library(weir_warp STATIC plan.c warp.c)
target_include_directories(weir_warp PUBLIC . "${PROJECT_SOURCE_DIR}/include")
weir_add_kernels(weir_warp warp_kernels warp.cu)
