// No call renames several files at once. So each name first becomes a link through `current`, which leads to a copy of
// the old files. One rename then turns `current` to the new files, and these replace the links at leisure.
#include "runtime/tools/export/directory.h"

#include <set>
#include <vector>

#include "runtime/support/directory_lock.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"
#include "runtime/tools/export/manifest.h"

namespace tw::exporting {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

constexpr const char* side_name = ".tilewright-export";

fs::path link_target(const fs::path& name) { return fs::path(side_name) / "current" / name; }

/// Replaces our links with the files that they show, and removes the side directory. What a reader sees stays the
/// same, so this serves after a success, a failure and a kill alike.
void settle(const fs::path& directory) {
  const std::vector<fs::path> entries(fs::directory_iterator(directory), {});
  for (const fs::path& entry : entries) {
    if (!is_symlink(entry) || read_symlink(entry) != link_target(entry.filename())) continue;
    if (exists(entry)) {
      fs::rename(directory / link_target(entry.filename()), entry);
    } else {
      fs::remove(entry);
    }
  }
  fs::remove_all(directory / side_name);
}

void try_to_settle(const fs::path& directory) {
  try {
    settle(directory);
  } catch (const fs::filesystem_error&) {  // NOLINT(bugprone-empty-catch): the links serve until the next export.
  }
}

/// Throws if the new files would replace any that an export did not write.
Names earlier_files(const fs::path& directory, const Files& files) {
  Names earlier;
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

void switch_by_links(const fs::path& directory, Names names, const Files& files) {
  const fs::path side = directory / side_name;
  const auto link = [&](const fs::path& target, const fs::path& place) {
    create_symlink(target, side / "link");
    fs::rename(side / "link", place);
  };
  create_directory(side / "old");
  for (const std::string& name : names) copy_file(directory / name, side / "old" / name);
  for (const auto& [name, contents] : files) names.insert(name);
  for (const std::string& name : names) link(link_target(name), directory / name);
  link("new", side / "current");
}

/// For a file system without links. Files may be missing meanwhile, but the manifest lists all that are there, so
/// two exports never mix and the next one works.
void switch_by_renames(const fs::path& directory, const Names& earlier, const Files& files) {
  const auto move_in = [&](const fs::path& name) {
    fs::rename(directory / side_name / "new" / name, directory / name);
  };
  for (const std::string& name : earlier) {
    if (name != manifest_name) fs::remove(directory / name);
  }
  move_in(manifest_name);
  for (const auto& [name, contents] : files) {
    if (name != manifest_name) move_in(name);
  }
}

}  // namespace

void replace_export(const fs::path& directory, const Files& files) {
  const bool created = create_directories(directory);
  const runtime::DirectoryLock lock(directory, runtime::DirectoryLock::Mode::Write);
  settle(directory);
  const Names earlier = earlier_files(directory, files);
  const fs::path side = directory / side_name;
  try {
    create_directory(side);
    create_directory(side / "new");
    for (const auto& [name, contents] : files) runtime::write_file(side / "new" / name, contents);
    std::error_code error;
    create_directory_symlink("old", side / "current", error);
    if (error == std::errc::operation_not_permitted || error == std::errc::not_supported ||
        error == std::errc::function_not_supported) {
      switch_by_renames(directory, earlier, files);
    } else if (error) {
      throw fs::filesystem_error("cannot make a link", error);
    } else {
      switch_by_links(directory, earlier, files);
    }
  } catch (...) {
    try_to_settle(directory);
    std::error_code ignored;
    if (created) fs::remove(directory, ignored);  // Only if it is empty: another export may have come first.
    throw;
  }
  try_to_settle(directory);
}

}  // namespace tw::exporting
