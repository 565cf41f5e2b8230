if(NOT TARGET example-viewserver)
    return()
endif()

add_executable(test-viewserver-decode decode.c)
target_link_libraries(test-viewserver-decode PRIVATE weir_image)

add_executable(test-viewserver-rigged rig.c)
target_link_libraries(test-viewserver-rigged PRIVATE viewserver)
weir_add_kernels(test-viewserver-rigged rig_kernels rig.cu)
foreach(function IN ITEMS warp_load_kernel warp_sample_texture weir_mipmap_generate device_close
                          nvjpeg_load weir_native_launch)
    target_link_options(test-viewserver-rigged PRIVATE "LINKER:--wrap=${function}")
endforeach()

# Beside the programs, so that they travel in a bundle and find the programs in the same way there.
set(scripts "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/viewserver")
file(GLOB files CONFIGURE_DEPENDS *.py *.lua ../../system/neighbours/python.sh)
foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME)
    configure_file("${file}" "${scripts}/${name}" COPYONLY)
endforeach()

# One library under both names, in a folder where only the test of nvJPEG looks.
pkg_check_modules(weir_libjpeg REQUIRED IMPORTED_TARGET libjpeg)
add_library(test-viewserver-nvjpeg MODULE fake_nvjpeg.c)
target_include_directories(test-viewserver-nvjpeg PRIVATE "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(test-viewserver-nvjpeg PRIVATE PkgConfig::weir_libjpeg)
set_target_properties(test-viewserver-nvjpeg PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${scripts}/fake"
                                                        OUTPUT_NAME nvjpeg SUFFIX .so.13)
add_custom_command(TARGET test-viewserver-nvjpeg POST_BUILD COMMAND "${CMAKE_COMMAND}" -E
                   create_symlink libnvjpeg.so.13 "${scripts}/fake/libcuda.so.1")

function(add_server_test device name)
    string(REGEX REPLACE ":.*" "" kind ${device})
    set(test ${kind}.viewserver-${name})
    add_test(NAME ${test} COMMAND "${scripts}/python.sh" "${scripts}/${name}.py" ${ARGN})
    set_tests_properties(${test} PROPERTIES ENVIRONMENT WEIR_DEVICE=${device} LABELS ${kind}
                         SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

foreach(device IN ITEMS cpu cuda:0)
    add_server_test(${device} api)
    add_server_test(${device} clients)
    add_server_test(${device} life)
endforeach()
add_server_test(cpu nvjpeg)
if(NOT WEIR_SANITIZE)
    add_server_test(cpu page)
    add_server_test(cpu soak 2 --small)
endif()
