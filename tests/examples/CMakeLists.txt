if(NOT TARGET example-hello)
    return()
endif()

weir_add_suite(examples examples.c)
add_dependencies(test-examples example-hello example-relay example-roots)

add_test(NAME cpu.readme COMMAND "${CMAKE_COMMAND}" -D "ROOT=${PROJECT_SOURCE_DIR}"
                                 -P "${CMAKE_CURRENT_SOURCE_DIR}/readme.cmake")
set_tests_properties(cpu.readme PROPERTIES LABELS cpu)
