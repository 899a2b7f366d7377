tilewright_add_tests(sim ${CMAKE_CURRENT_LIST_DIR})
# The recorded outputs are read from the source tree.
set_tests_properties(sim PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
