tilewright_add_tests(lowering ${CMAKE_CURRENT_LIST_DIR})
