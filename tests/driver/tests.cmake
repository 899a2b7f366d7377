# Tests link the kernel, and reach the driver as users reach NVIDIA's: by its file.
add_library(test_driver_kernel OBJECT ${CMAKE_CURRENT_LIST_DIR}/accumulate.cpp)
target_include_directories(test_driver_kernel PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_driver_kernel PUBLIC tilewright)

add_library(test_driver MODULE ${CMAKE_CURRENT_LIST_DIR}/devices.cpp ${CMAKE_CURRENT_LIST_DIR}/launches.cpp
                               ${CMAKE_CURRENT_LIST_DIR}/simulation.cpp)
target_link_libraries(test_driver PRIVATE test_driver_kernel)
set_target_properties(test_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/driver)

tilewright_add_program(test_driver_command ${CMAKE_CURRENT_LIST_DIR}/main.cpp)
target_link_libraries(test_driver_command PRIVATE test_driver_kernel)
set_target_properties(test_driver_command PROPERTIES OUTPUT_NAME accumulate
                                                     RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/driver)
