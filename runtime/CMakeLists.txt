file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/runtime/(python/|tools/tune/worker/main)")
tilewright_add_part(tilewright_runtime ${sources})
target_link_libraries(tilewright_runtime PRIVATE nlohmann_json::nlohmann_json CLI11::CLI11 SQLite::SQLite3
                                                 Threads::Threads ${CMAKE_DL_LIBS})

# The argument parser runs once, and compiles in half the time unoptimised.
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

foreach(pattern IN ITEMS header.h source.c load.c launch.c)
  tilewright_embed(tilewright_runtime tools/export/templates/${pattern}.in ${pattern}.inc)
endforeach()
foreach(part IN ITEMS page.html page.css dom.js code.js layouts.js charts.js page.js)
  tilewright_embed(tilewright_runtime tools/explain/page/${part} ${part}.inc)
endforeach()

# The tuner looks for its worker beside the library.
add_executable(tilewright_worker tools/tune/worker/main.cpp)
set_target_properties(tilewright_worker PROPERTIES OUTPUT_NAME tilewright-worker
                                                   RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(tilewright_worker PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tilewright_worker PRIVATE tilewright)
