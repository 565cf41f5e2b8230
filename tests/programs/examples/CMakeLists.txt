if(NOT TARGET example-hello)
    return()
endif()

weir_add_suite(examples examples.c run.c)
add_dependencies(test-examples example-hello example-relay example-roots)
