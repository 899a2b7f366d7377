tilewright_add_tests(runtime ${CMAKE_CURRENT_LIST_DIR})
