file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
add_executable(random_programs ${sources})
target_include_directories(random_programs PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(random_programs PRIVATE tilewright)

add_test(NAME random_programs COMMAND random_programs sim 0 300)
add_test(NAME random_programs_gpu COMMAND random_programs gpu 0 100)
add_test(NAME random_programs_find_a_race COMMAND random_programs unfenced-sim 0 60)
set_tests_properties(random_programs random_programs_gpu PROPERTIES ENVIRONMENT TILEWRIGHT_VERIFY=1 SKIP_RETURN_CODE 77)
