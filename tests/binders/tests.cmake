tilewright_add_tests(binders ${CMAKE_CURRENT_LIST_DIR})
target_sources(test_binders PRIVATE ${PROJECT_SOURCE_DIR}/tests/export/project.cpp)
add_dependencies(test_binders test_driver)
set_tests_properties(binders PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
