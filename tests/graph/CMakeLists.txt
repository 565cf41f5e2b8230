foreach(name IN ITEMS capture exclusive races replay signals)
    weir_add_suite(${name} ${name}.c)
endforeach()

add_library(weir_test_graph_kit STATIC kit.c)
target_link_libraries(weir_test_graph_kit PUBLIC weir_test_support)
weir_add_kernels(weir_test_graph_kit graph_kernels kernels.cu)

foreach(name IN ITEMS bind build conditions edit large nesting nodes ownership partition patching
                     rules scopes sharing sharing_model threads update versions wrap)
    weir_add_suite(graph-${name} ${name}.c LIBRARIES weir_test_graph_kit)
endforeach()
weir_add_suite(graph-bind-copies bind_copies.c LIBRARIES weir_test_graph_kit)
weir_add_suite(graph-model model.c program.c LIBRARIES weir_test_graph_kit)
weir_add_suite(graph-segments segments.c LIBRARIES weir_test_stream_kit)
