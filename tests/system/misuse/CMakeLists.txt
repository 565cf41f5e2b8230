# Every function that the library exports must have a row, so the suite is given their names.
add_custom_command(OUTPUT exports.c
    COMMAND "${CMAKE_COMMAND}" -D "NM=${CMAKE_NM}" -D "LIBRARY=$<TARGET_FILE:weir>"
            -P "${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake"
    DEPENDS weir exports.cmake VERBATIM)

weir_add_suite(misuse misuse.c probe.c row.c world.c rows_core.c rows_graph.c rows_interop.c
               rows_blit.c rows_texture.c rows_work.c exports.c
               ../../interop/gl/fake.c LIBRARIES weir_test_launch_kit weir_test_kernels_kit)
