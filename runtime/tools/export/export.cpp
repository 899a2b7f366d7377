// Makes an export's files in memory, and then puts them in place, all or none.
#include "tilewright/export.h"

#include <ranges>

#include "runtime/support/errors.h"
#include "runtime/tools/export/c_files.h"
#include "runtime/tools/export/c_text.h"
#include "runtime/tools/export/directory.h"
#include "runtime/tools/export/manifest.h"

namespace tw {
namespace exporting {
namespace {

constexpr std::string_view cmake_start = R"(# Written by `tilewright export`. Take it in with add_subdirectory.
cmake_minimum_required(VERSION 3.13)
project(TilewrightExport LANGUAGES C)
)";

constexpr std::string_view cmake_target = R"(
add_library(tilewright_export_@ID@ STATIC @ID@.c)
add_library(Tilewright::@ID@ ALIAS tilewright_export_@ID@)
set_target_properties(tilewright_export_@ID@ PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(tilewright_export_@ID@ PUBLIC c_std_99)
target_include_directories(tilewright_export_@ID@ PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(tilewright_export_@ID@ PRIVATE ${CMAKE_DL_LIBS})
)";

std::vector<std::string> names_of(const Files& files) {
  const auto names = std::views::keys(files);
  return {names.begin(), names.end()};
}

Files files_of(const std::vector<Bundle>& bundles) {
  Files files{{"CMakeLists.txt", std::string(cmake_start)}};
  for (const Bundle& bundle : bundles) {
    files["CMakeLists.txt"] += fill_in(cmake_target, {{"ID", bundle.identifier}});
    files[bundle.identifier + ".h"] = c_header(bundle);
    files[bundle.identifier + ".c"] = c_source(bundle);
    for (const Program& program : bundle.programs) {
      files[program.stem + ".ptx"] = program.compiled.ptx;
      if (!program.cubin.empty()) files[program.stem + ".cubin"] = program.cubin;
    }
  }
  files[manifest_name] = write_manifest(bundles, names_of(files));
  return files;
}

}  // namespace
}  // namespace exporting

std::vector<std::string> export_kernels(const std::vector<ExportJob>& jobs, const std::filesystem::path& directory,
                                        const ExportOptions& options) {
  const exporting::Files files = exporting::files_of(exporting::make_bundles(jobs, options));
  try {
    exporting::replace_export(directory, files);
  } catch (const std::filesystem::filesystem_error& error) {
    runtime::bad_input("cannot export to '", directory.string(), "': ", error.code().message());
  }
  return exporting::names_of(files);
}

}  // namespace tw
