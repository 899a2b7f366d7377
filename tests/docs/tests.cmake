tilewright_add_tests(docs ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(docs PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
