# The shipped kernels: one folder each.
file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp kernels/*/*.cpp)
add_library(tilewright_kernels STATIC ${sources})
target_include_directories(tilewright_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilewright_kernels PUBLIC tilewright)

# Each folder's tuned.json goes into the program, for kernels/tuned.cpp.
file(GLOB tuned RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kernels CONFIGURE_DEPENDS kernels/*/tuned.json)
set(entries "")
foreach(file IN LISTS tuned)
  cmake_path(GET file PARENT_PATH kernel)
  tilewright_embed(tilewright_kernels kernels/${file} ${kernel}.inc)
  string(APPEND entries "{\"${kernel}\",\n#include \"${kernel}.inc\"\n},\n")
endforeach()
file(CONFIGURE OUTPUT generated/tuned_results.inc CONTENT "${entries}")
target_include_directories(tilewright_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(tilewright_command main.cpp)
set_target_properties(tilewright_command PROPERTIES OUTPUT_NAME tilewright)
target_link_libraries(tilewright_command PRIVATE tilewright_kernels)
add_dependencies(tilewright_command tilewright_worker)
