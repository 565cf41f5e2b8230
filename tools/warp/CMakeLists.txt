# Geometry and the kernel. Whatever links this also links weir, shared or static.
add_library(weir_warp STATIC plan.c warp.c)
target_include_directories(weir_warp PUBLIC . "${PROJECT_SOURCE_DIR}/include")
weir_add_kernels(weir_warp warp_kernels warp.cu)

pkg_check_modules(codecs REQUIRED IMPORTED_TARGET GLOBAL vips>=8.12 lcms2 libjpeg zlib)
add_library(weir_image STATIC image/gpano.c image/heif.c image/image.c image/jpeg.c image/pixels.c
                              image/png.c image/profile.c image/read.c image/write.c)
target_include_directories(weir_image PUBLIC image)
target_link_libraries(weir_image PRIVATE PkgConfig::codecs Threads::Threads m)

add_executable(weir-warp cli/chart.c cli/files.c cli/fit.c cli/frames.c cli/main.c cli/options.c
                         cli/output.c cli/pipeline.c cli/report.c cli/slots.c)
target_link_libraries(weir-warp PRIVATE weir_image weir_warp weir::weir Threads::Threads m)
