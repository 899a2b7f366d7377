# tilewright_embed(TARGET FILE NAME) lets the target's C++ sources use a text file as a string literal, by
# `#include "NAME"`. A change to the file reaches the next build.
function(tilewright_embed target file name)
  get_filename_component(file "${file}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_embedded")
  file(READ "${file}" text)
  file(CONFIGURE OUTPUT "${folder}/${name}" CONTENT "R\"tw_embedded(@text@)tw_embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
