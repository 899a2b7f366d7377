// Files that are read whole, and files that appear whole or not at all. Failures throw `Error`.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace tw::runtime {

std::string read_file(const std::filesystem::path& path);

/// Writes beside `path`, then renames. A device or a pipe, such as /dev/stdout, is written directly.
void write_file(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write);
void write_file(const std::filesystem::path& path, std::string_view contents);

/// A new directory that is removed with all it holds.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// An environment variable's value; empty where it is not set.
std::string environment(const char* name);

/// `$TILEWRIGHT_CACHE_DIR`, else `tilewright` in `$XDG_CACHE_HOME` or ~/.cache. Empty if none of these is set.
std::filesystem::path cache_directory();

}  // namespace tw::runtime
