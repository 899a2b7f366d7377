file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tilewright_add_part(tilewright_dsl ${sources})
set_source_files_properties(types.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
