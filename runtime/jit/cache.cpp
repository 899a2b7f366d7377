#include "runtime/jit/cache.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/support/digest.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"
#include "runtime/support/parse.h"

namespace tw::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view extension = ".twcode";

std::uintmax_t size_limit() {
  const std::string text = environment("TILEWRIGHT_CACHE_MB");
  const auto mebibytes = text.empty() ? 512 : parse_number<std::uint32_t>(text);
  if (!mebibytes) bad_input("TILEWRIGHT_CACHE_MB must be a whole number of MiB, but it is '", text, "'");
  return std::uintmax_t{*mebibytes} << 20;
}

/// Empty where there is no cache.
fs::path path_of(const std::string& key) {
  const fs::path root = cache_directory();
  return root.empty() || size_limit() == 0 ? fs::path() : root / "code" / concat(key, extension);
}

/// An entry's first line: the format's version, and a sum over the rest.
std::string heading(std::string_view contents) { return "tilewright-cache 1 " + digest(contents); }

void trim(const fs::path& directory, std::uintmax_t keep_bytes) {
  struct Entry {
    fs::path path;
    fs::file_time_type used;
    std::uintmax_t bytes = 0;
  };
  std::vector<Entry> entries;
  std::error_code error;  // Another process may remove any entry at any time.
  for (const fs::directory_entry& file : fs::directory_iterator(directory)) {
    if (file.path().filename().string().find(extension) == std::string::npos) continue;
    const std::uintmax_t bytes = file.file_size(error);
    if (!error) entries.push_back({file.path(), file.last_write_time(error), bytes});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > keep_bytes) fs::remove(entry.path, error);
  }
}

/// Listing the directory is slow, so each trim makes room for many entries.
void account_for(const fs::path& directory, std::uintmax_t bytes) {
  static std::mutex mutex;
  static std::map<fs::path, std::uintmax_t> room;
  const std::scoped_lock lock(mutex);
  std::uintmax_t& left = room[directory];
  if (bytes <= left) {
    left -= bytes;
    return;
  }
  left = size_limit() / 8;
  trim(directory, size_limit() - left);
}

}  // namespace

std::optional<std::string> find_cached(const std::string& key) {
  const fs::path path = path_of(key);
  std::error_code error;
  if (path.empty() || !fs::exists(path, error)) return std::nullopt;
  try {
    const std::string entry = read_file(path);
    const std::size_t line_end = entry.find('\n');
    std::string contents = entry.substr(line_end + 1);
    if (entry.compare(0, line_end, heading(contents)) != 0) return std::nullopt;
    fs::last_write_time(path, fs::file_time_type::clock::now(), error);
    return contents;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void store_cached(const std::string& key, std::string_view contents) {
  const fs::path path = path_of(key);
  if (path.empty()) return;
  try {
    const std::string entry = concat(heading(contents), "\n", contents);
    fs::create_directories(path.parent_path());
    write_file(path, entry);
    account_for(path.parent_path(), entry.size());
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the code is compiled again next time.
  }
}

}  // namespace tw::runtime
