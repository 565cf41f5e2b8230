# The program in the README is the one that is built and run.
cmake_minimum_required(VERSION 3.22)

file(READ "${ROOT}/README.md" readme)
file(READ "${ROOT}/examples/hello.c" program)
string(FIND "${readme}" "\n```c\n${program}```\n" position)
if(position EQUAL -1)
    message(FATAL_ERROR "README.md has no C block that equals examples/hello.c")
endif()
