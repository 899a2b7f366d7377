tilewright_add_tests(kernels ${CMAKE_CURRENT_LIST_DIR})
