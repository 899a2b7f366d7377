tilewright_add_tests(sim ${CMAKE_CURRENT_LIST_DIR})
