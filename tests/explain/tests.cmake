tilewright_add_tests(explain ${CMAKE_CURRENT_LIST_DIR})
