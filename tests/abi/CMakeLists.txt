set(include "${PROJECT_SOURCE_DIR}/include")
list(TRANSFORM weir_libuv_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE uv_flags)

add_test(NAME abi.headers COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/headers.sh" "${include}"
                                  "${WEIR_NVCC}" "${CMAKE_C_COMPILER}" ${uv_flags})
add_test(NAME abi.exports COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/exports.sh" "${include}"
                                  $<TARGET_FILE:weir> "${CMAKE_C_COMPILER}" ${uv_flags})
set_tests_properties(abi.headers abi.exports PROPERTIES LABELS abi TIMEOUT 300)
