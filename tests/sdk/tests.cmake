add_test(NAME sdk COMMAND ${CMAKE_CURRENT_LIST_DIR}/outside_project.sh ${PROJECT_BINARY_DIR})
