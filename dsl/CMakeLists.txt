file(GLOB sources CONFIGURE_DEPENDS base/*.cpp ir/*.cpp trace/*.cpp)
tilewright_add_part(tilewright_dsl ${sources})
set_source_files_properties(base/types.cpp PROPERTIES COMPILE_DEFINITIONS TILEWRIGHT_VERSION="${PROJECT_VERSION}")
