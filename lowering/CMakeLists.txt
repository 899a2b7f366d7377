set(generated_root ${PROJECT_BINARY_DIR}/generated)
set(generated_folder ${generated_root}/lowering/dialect)
file(MAKE_DIRECTORY ${generated_folder})
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE tablegen_includes)
file(GLOB definitions CONFIGURE_DEPENDS dialect/*.td)
foreach(dialect tile thread)
  foreach(kind dialect attrdef typedef op)
    foreach(half decls defs)
      set(output ${generated_folder}/${dialect}-${kind}-${half}.inc)
      add_custom_command(OUTPUT ${output} DEPENDS ${definitions}
                         COMMAND ${TILEWRIGHT_TABLEGEN} -gen-${kind}-${half} -attrdefs-dialect=${dialect}
                                 -typedefs-dialect=${dialect} ${tablegen_includes} -I${PROJECT_SOURCE_DIR}
                                 ${CMAKE_CURRENT_SOURCE_DIR}/dialect/${dialect}.td --write-if-changed -o ${output})
      list(APPEND generated ${output})
    endforeach()
  endforeach()
endforeach()

# The passes share one precompiled header, which makes each ten times quicker to build.
file(GLOB sources CONFIGURE_DEPENDS *.cpp analysis/*.cpp dialect/*.cpp import/*.cpp passes/*.cpp
                                 target/*.cpp to_code/*.cpp to_threads/*.cpp)
tilewright_add_part(tilewright_lowering ${sources} ${generated})
target_include_directories(tilewright_lowering SYSTEM PRIVATE ${generated_root})
target_link_libraries(tilewright_lowering PRIVATE tilewright_mlir)
tilewright_precompile(tilewright_lowering dialect/dialects.h)
# They run for a millisecond or two, so higher optimisation would cost more build time than it could ever save.
target_compile_options(tilewright_lowering PRIVATE -O1)

# libstdc++ 12's stable_sort calls a function that it deprecates itself.
set_source_files_properties(passes/allocate_shared.cpp passes/infer_layouts.cpp PROPERTIES COMPILE_OPTIONS
                            -Wno-deprecated-declarations)

file(GLOB sources CONFIGURE_DEPENDS layout/*.cpp ptx/*.cpp)
tilewright_add_part(tilewright_backend ${sources})
target_link_libraries(tilewright_backend PRIVATE tilewright_mlir)
target_link_libraries(tilewright PRIVATE $<BUILD_INTERFACE:tilewright_mlir>)

# The library hides MLIR's symbols, so the tool links the compiler's objects itself.
if(PROJECT_IS_TOP_LEVEL)
  add_executable(tilewright_opt opt/main.cpp)
  set_target_properties(tilewright_opt PROPERTIES OUTPUT_NAME tilewright-opt)
  target_include_directories(tilewright_opt PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/dsl/include)
  target_include_directories(tilewright_opt SYSTEM PRIVATE ${generated_root})
  target_compile_options(tilewright_opt PRIVATE -O0)
  target_link_libraries(tilewright_opt PRIVATE tilewright_dsl tilewright_lowering tilewright_backend tilewright_mlir
                                               MLIROptLib)
  target_link_options(tilewright_opt PRIVATE LINKER:--gc-sections)
endif()

include(version.cmake)
tilewright_add_part(tilewright_compiler_version ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
