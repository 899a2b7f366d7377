tilewright_add_tests(references ${CMAKE_CURRENT_LIST_DIR})
