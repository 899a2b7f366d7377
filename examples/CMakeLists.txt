# The shipped kernels: one folder each.
file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp kernels/*/*.cpp)
add_library(tilewright_kernels STATIC ${sources})
target_include_directories(tilewright_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilewright_kernels PUBLIC tilewright)

add_executable(tilewright_command main.cpp)
set_target_properties(tilewright_command PROPERTIES OUTPUT_NAME tilewright)
target_link_libraries(tilewright_command PRIVATE tilewright_kernels)
