tilewright_add_tests(kernels ${CMAKE_CURRENT_LIST_DIR})
set_tests_properties(kernels PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
