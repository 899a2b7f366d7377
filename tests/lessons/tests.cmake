tilewright_add_tests(lessons ${CMAKE_CURRENT_LIST_DIR})
target_link_libraries(test_lessons PRIVATE lesson_7_caller)
add_dependencies(test_lessons lesson_1 lesson_2 lesson_3 lesson_4 lesson_5 lesson_6 lesson_7)
set_tests_properties(lessons PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(TILEWRIGHT_TEST_PYTHON AND TARGET tilewright_python)
  add_test(NAME lessons_python COMMAND ${TILEWRIGHT_TEST_PYTHON} ${PROJECT_SOURCE_DIR}/examples/lessons/7_export_caller.py
                                       $<TARGET_PROPERTY:swiglu,TILEWRIGHT_EXPORT_DIRECTORY>)
  set_tests_properties(lessons_python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
