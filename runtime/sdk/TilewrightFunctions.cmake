# What `find_package(Tilewright)` and `FetchContent` give a project. docs/sdk.md describes the functions.

# tilewright_add_program(<name> <source>...)
function(tilewright_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE Tilewright::tilewright)
  if(TARGET tilewright_worker)
    add_dependencies(${name} tilewright_worker)
  endif()
endfunction()

# tilewright_add_export(<name> PROGRAM <target> KERNELS <kernel>... [SET <name>=<value>...] [WITH <tensor>...]
#                       [ARCHS <arch>...] [PREFIX <prefix>] [STORE <file>])
function(tilewright_add_export name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROGRAM;PREFIX;STORE" "KERNELS;SET;WITH;ARCHS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "tilewright_add_export(${name}): unknown argument ${arg_UNPARSED_ARGUMENTS}")
  elseif(NOT arg_PROGRAM OR NOT arg_KERNELS)
    message(FATAL_ERROR "tilewright_add_export(${name}) needs PROGRAM and KERNELS")
  elseif(NOT TARGET ${arg_PROGRAM})
    message(FATAL_ERROR "tilewright_add_export(${name}): PROGRAM ${arg_PROGRAM} is not a target")
  endif()

  foreach(kernel IN LISTS arg_KERNELS)
    if(NOT "${arg_PREFIX}${kernel}" MATCHES "^[A-Za-z][A-Za-z0-9_]*$")
      message(FATAL_ERROR "tilewright_add_export(${name}): '${arg_PREFIX}${kernel}' is no C identifier")
    endif()
  endforeach()

  set(directory ${CMAKE_CURRENT_BINARY_DIR}/${name}_export)
  list(TRANSFORM arg_KERNELS PREPEND ${directory}/${arg_PREFIX} OUTPUT_VARIABLE stems)
  list(TRANSFORM stems APPEND .c OUTPUT_VARIABLE sources)
  list(TRANSFORM stems APPEND .h OUTPUT_VARIABLE headers)
  list(TRANSFORM arg_SET PREPEND --set=)
  list(TRANSFORM arg_WITH PREPEND --with=)
  list(TRANSFORM arg_ARCHS PREPEND --arch=)
  set(options ${arg_SET} ${arg_WITH} ${arg_ARCHS})
  if(arg_PREFIX)
    list(APPEND options --prefix=${arg_PREFIX})
  endif()
  if(arg_STORE)
    cmake_path(ABSOLUTE_PATH arg_STORE)
    list(APPEND options --store=${arg_STORE})
  endif()
  add_custom_command(OUTPUT ${sources} ${headers} ${directory}/manifest.json
                     COMMAND ${arg_PROGRAM} export ${arg_KERNELS} ${options} -o ${directory}
                     DEPENDS ${arg_PROGRAM} ${arg_STORE}
                     COMMENT "Exporting ${name}" VERBATIM)

  add_library(${name} STATIC ${sources} ${headers})
  if(NOT CMAKE_C_COMPILER_LOADED)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
  endif()
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON TILEWRIGHT_EXPORT_DIRECTORY ${directory})
  target_include_directories(${name} PUBLIC ${directory})
  target_link_libraries(${name} PUBLIC ${CMAKE_DL_LIBS})
endfunction()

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
