tilewright_add_tests(dsl ${CMAKE_CURRENT_LIST_DIR})

set(misuse_command "'${CMAKE_CXX_COMPILER}' -std=c++20 -fsyntax-only -x c++ $<$<CXX_COMPILER_ID:Clang>:-ferror-limit=0>")
foreach(folder ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/dsl/include ${Boost_INCLUDE_DIRS})
  string(APPEND misuse_command " -I'${folder}'")
endforeach()
target_compile_definitions(test_dsl PRIVATE MISUSE_COMMAND="${misuse_command}"
                                            MISUSE_FILE="${CMAKE_CURRENT_LIST_DIR}/misuse.inc")

find_program(TILEWRIGHT_LLVM_OPT opt HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/edges_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            LLVM_OPT="${TILEWRIGHT_LLVM_OPT}")
