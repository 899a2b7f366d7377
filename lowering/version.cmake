# Writes version.cpp, with a hash of the compiler's source and of LLVM's version.
file(GLOB_RECURSE sources ${CMAKE_CURRENT_LIST_DIR}/*.cpp ${CMAKE_CURRENT_LIST_DIR}/*.h ${CMAKE_CURRENT_LIST_DIR}/*.td)
set(hashes ${LLVM})
foreach(source IN LISTS sources)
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
