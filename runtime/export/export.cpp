// Makes an export's files in memory, and then puts them in place, all or none.
#include "tilewright/export.h"

#include <unistd.h>

#include <map>
#include <ranges>
#include <set>

#include "runtime/export/c_files.h"
#include "runtime/export/c_text.h"
#include "runtime/export/manifest.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"

namespace tw {
namespace exporting {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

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

/// Throws if the new files would replace any that an export did not write.
std::set<std::string> earlier_files(const fs::path& directory, const Files& files) {
  std::set<std::string> earlier;
  if (exists(directory / manifest_name)) {
    const auto names = read_file_names(directory);
    earlier.insert(names.begin(), names.end());
    earlier.insert(manifest_name);
  }
  std::erase_if(earlier, [&](const std::string& name) { return !is_regular_file(directory / name); });
  for (const auto& [name, contents] : files) {
    if (earlier.contains(name) || !exists(directory / name)) continue;
    runtime::bad_input((directory / name).string(), " is not part of an export and would be overwritten; ",
                       "move it away, or export to another directory");
  }
  return earlier;
}

/// Everything that takes time or space is done in a side directory. What remains are renames, which can be undone.
void replace(const fs::path& directory, const Files& files) {
  const std::set<std::string> earlier = earlier_files(directory, files);
  const bool created = create_directories(directory);
  const fs::path side = directory / concat(".export-", getpid());
  std::vector<std::pair<fs::path, fs::path>> renames;
  std::size_t done = 0;
  std::error_code ignored;
  try {
    create_directories(side / "old");
    for (const auto& [name, contents] : files) runtime::write_file(side / name, contents);
    for (const std::string& name : earlier) renames.emplace_back(directory / name, side / "old" / name);
    for (const std::string& name : names_of(files)) renames.emplace_back(side / name, directory / name);
    for (; done < renames.size(); ++done) fs::rename(renames[done].first, renames[done].second);
  } catch (...) {
    while (done-- > 0) fs::rename(renames[done].second, renames[done].first);
    fs::remove_all(created ? directory : side, ignored);
    throw;
  }
  fs::remove_all(side, ignored);
}

}  // namespace
}  // namespace exporting

std::vector<std::string> export_kernels(const std::vector<ExportJob>& jobs, const std::filesystem::path& directory,
                                        const ExportOptions& options) {
  const exporting::Files files = exporting::files_of(exporting::make_bundles(jobs, options));
  try {
    exporting::replace(directory, files);
  } catch (const std::filesystem::filesystem_error& error) {
    runtime::bad_input("cannot export to '", directory.string(), "': ", error.code().message());
  }
  return exporting::names_of(files);
}

}  // namespace tw
