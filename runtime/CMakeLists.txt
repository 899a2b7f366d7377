file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/runtime/python/")
if(sources)
  tilewright_add_part(tilewright_runtime ${sources})
  target_link_libraries(tilewright_runtime PRIVATE nlohmann_json::nlohmann_json CLI11::CLI11 SQLite::SQLite3
                                                   Threads::Threads ${CMAKE_DL_LIBS})
endif()

# The argument parser runs once, and compiles in half the time unoptimised.
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
