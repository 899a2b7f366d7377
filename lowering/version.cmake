# version.cpp holds a hash of all that decides the compiled code: the compiler, the parts of the language that it
# calls, the form in which the cache keeps its output, and LLVM's version.
# Included, this file adds the rule for version.cpp. The rule runs it as a script.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
set(patterns lowering/*.cpp lowering/*.h lowering/*.td lowering/*.cmake lowering/CMakeLists.txt dsl/*.cpp dsl/*.h
             runtime/jit/compile.cpp runtime/jit/plan_json.cpp)
list(TRANSFORM patterns PREPEND ${root}/)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE hashed CONFIGURE_DEPENDS ${patterns})
  add_custom_command(OUTPUT version.cpp DEPENDS ${hashed}
                     COMMAND ${CMAKE_COMMAND} -DLLVM=${LLVM_PACKAGE_VERSION} -P ${CMAKE_CURRENT_LIST_FILE})
  return()
endif()

file(GLOB_RECURSE hashed ${patterns})
set(hashes ${LLVM})
foreach(source IN LISTS hashed)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash ${hashes})
string(SUBSTRING ${hash} 0 16 hash)
file(WRITE version.cpp "#include <string_view>
namespace tw::lowering {
std::string_view compiler_version() { return \"${hash}\"; }
}
")
