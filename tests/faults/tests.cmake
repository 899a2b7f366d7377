tilewright_add_tests(faults ${CMAKE_CURRENT_LIST_DIR})
