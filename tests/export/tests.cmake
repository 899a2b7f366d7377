# Two programs, as a process has one driver: the test driver in the first, and NVIDIA's in the second.
tilewright_add_tests(export ${CMAKE_CURRENT_LIST_DIR})
add_dependencies(test_export test_driver)

tilewright_add_tests(export_device ${CMAKE_CURRENT_LIST_DIR}/device GPU_ONLY)
target_sources(test_export_device PRIVATE ${CMAKE_CURRENT_LIST_DIR}/project.cpp)

set_tests_properties(export PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
