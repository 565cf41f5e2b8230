# Writes a bundle's list of suites to OUTPUT, from the tests that CTest knows in BUILD.
#
# A line is `KIND NAME TIMEOUT PROGRAM [ARGUMENT...]`, for the test KIND.NAME. A test that needs
# more than the programs in BUILD/bin, such as a compiler, cannot travel.
cmake_minimum_required(VERSION 3.22)

execute_process(COMMAND "${CMAKE_CTEST_COMMAND}" --test-dir "${BUILD}" --show-only=json-v1
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "^[^{]+" "" listing "${listing}")

# Sets `out` to the indices of the array at the path that follows it.
function(get_indices out json)
    string(JSON count ERROR_VARIABLE missing LENGTH "${json}" ${ARGN})
    set(indices "")
    if(count)
        math(EXPR last "${count} - 1")
        foreach(i RANGE ${last})
            list(APPEND indices ${i})
        endforeach()
    endif()
    set(${out} "${indices}" PARENT_SCOPE)
endfunction()

set(suites "")
set(left_out "")
get_indices(tests "${listing}" tests)
foreach(i IN LISTS tests)
    string(JSON test GET "${listing}" tests ${i})
    string(JSON name GET "${test}" name)

    set(command "")
    get_indices(words "${test}" command)
    foreach(j IN LISTS words)
        string(JSON word GET "${test}" command ${j})
        string(REPLACE "${BUILD}/bin/" "bin/" word "${word}")
        string(APPEND command " ${word}")
    endforeach()

    set(timeout 300)
    get_indices(properties "${test}" properties)
    foreach(j IN LISTS properties)
        string(JSON property GET "${test}" properties ${j} name)
        if(property STREQUAL "TIMEOUT")
            string(JSON timeout GET "${test}" properties ${j} value)
        endif()
    endforeach()

    if(command MATCHES "^ bin/" AND name MATCHES "^(cpu|cuda)\\.(.+)$")
        string(APPEND suites "${CMAKE_MATCH_1} ${CMAKE_MATCH_2} ${timeout}${command}\n")
    else()
        list(APPEND left_out "${name}")
    endif()
endforeach()

file(WRITE "${OUTPUT}" "${suites}")
if(left_out)
    list(JOIN left_out ", " left_out)
    message("Left out, because they need the build machine: ${left_out}")
endif()
