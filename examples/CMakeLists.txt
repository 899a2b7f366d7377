# Puts the tuned.json of each kernel under `folder` into the target, for kernels/tuned.h.
function(embed_tuned_results target folder)
  file(GLOB tuned RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${folder} CONFIGURE_DEPENDS ${folder}/*/tuned.json)
  set(entries "")
  foreach(file IN LISTS tuned)
    cmake_path(GET file PARENT_PATH kernel)
    tilewright_embed(${target} ${folder}/${file} ${kernel}.inc)
    string(APPEND entries "{\"${kernel}\",\n#include \"${kernel}.inc\"\n},\n")
  endforeach()
  file(CONFIGURE OUTPUT generated/${folder}/tuned_results.inc CONTENT "${entries}")
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated/${folder})
endfunction()

# The shipped kernels: one folder each.
file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp kernels/*/*.cpp)
add_library(tilewright_kernels STATIC ${sources})
target_include_directories(tilewright_kernels PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilewright_kernels PUBLIC tilewright)
embed_tuned_results(tilewright_kernels kernels)

add_executable(tilewright_command main.cpp)
set_target_properties(tilewright_command PROPERTIES OUTPUT_NAME tilewright)
target_link_libraries(tilewright_command PRIVATE tilewright_kernels)
add_dependencies(tilewright_command tilewright_worker)

# Five more kernels, in a program of their own.
file(GLOB sources CONFIGURE_DEPENDS gallery/*/*.cpp)
add_library(gallery_kernels STATIC gallery/gallery.cpp ${sources})
target_link_libraries(gallery_kernels PUBLIC tilewright_kernels)
embed_tuned_results(gallery_kernels gallery)
tilewright_add_program(gallery gallery/main.cpp)
target_link_libraries(gallery PRIVATE gallery_kernels)
