add_library(weir_test_texels STATIC mip_model.c texels.c)
target_link_libraries(weir_test_texels PUBLIC weir_test_support)
weir_add_kernels(weir_test_texels texture_kernels kernels.cu)

foreach(suite IN ITEMS array array_cache array_copy copy_model mipgen sampling shapes texture_rules views)
    weir_add_suite(${suite} ${suite}.c LIBRARIES weir_test_texels)
endforeach()
