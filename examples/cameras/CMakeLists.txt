add_executable(example-cameras batcher.c cameras.c main.c)
target_link_libraries(example-cameras PRIVATE weir::weir m)
weir_add_kernels(example-cameras model_kernels model.cu)
