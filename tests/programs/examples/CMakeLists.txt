if(NOT TARGET example-hello)
    return()
endif()

weir_add_suite(examples examples.c run.c)
add_dependencies(test-examples example-hello example-relay example-roots)

weir_add_suite(example-cameras cameras.c run.c)
add_dependencies(test-example-cameras example-cameras)
