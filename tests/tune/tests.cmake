tilewright_add_tests(tune ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(test_tune PRIVATE test_driver_kernel)
add_dependencies(test_tune test_driver test_driver_command)
set_tests_properties(tune PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
