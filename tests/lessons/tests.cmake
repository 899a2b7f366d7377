tilewright_add_tests(lessons ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(test_lessons PRIVATE lesson_7_caller)
add_dependencies(test_lessons lesson_1 lesson_2 lesson_3 lesson_4 lesson_5 lesson_6 lesson_7)
set_tests_properties(lessons PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
