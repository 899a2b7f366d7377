tilewright_add_tests(lowering ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(lowering PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
