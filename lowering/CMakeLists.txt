set(generated_root ${PROJECT_BINARY_DIR}/generated)
set(generated_folder ${generated_root}/lowering/dialect)
file(MAKE_DIRECTORY ${generated_folder})
list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE tablegen_includes)
foreach(dialect tile thread)
  foreach(part dialect-decls dialect-defs op-decls op-defs)
    set(output ${generated_folder}/${dialect}-${part}.inc)
    add_custom_command(OUTPUT ${output} DEPENDS dialect/${dialect}.td dialect/common.td
                       COMMAND ${TILEWRIGHT_TABLEGEN} -gen-${part} ${tablegen_includes} -I${PROJECT_SOURCE_DIR}
                               ${CMAKE_CURRENT_SOURCE_DIR}/dialect/${dialect}.td --write-if-changed -o ${output})
    list(APPEND generated ${output})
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

include(version.cmake)
tilewright_add_part(tilewright_compiler_version ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
