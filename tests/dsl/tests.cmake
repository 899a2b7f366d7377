tilewright_add_tests(dsl ${CMAKE_CURRENT_LIST_DIR})
