tilewright_add_tests(cli ${CMAKE_CURRENT_LIST_DIR})
add_dependencies(test_cli tilewright_command test_driver)
