#include "runtime/support/files.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>

#include "runtime/support/errors.h"

namespace tw::runtime {
namespace {

namespace fs = std::filesystem;

/// Whether renaming onto `path` would miss what it stands for.
bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return path == "/dev/stdout" || path == "/dev/stderr" || path.parent_path() == "/dev/fd" ||
         fs::is_other(fs::status(path, ignored));
}

/// Hosts may share a directory, so the process's id is not enough.
std::string unique_suffix() {
  static std::atomic<std::uint64_t> next = std::random_device()();
  return concat(".", getpid(), "-", next++, ".partial");
}

void write_directly(const fs::path& path, const fs::path& shown, const std::function<void(std::ostream&)>& write) {
  std::ofstream out(path, std::ios::binary);
  if (!out) bad_input("cannot write ", shown.string(), ": ", std::strerror(errno));
  write(out);
  out.close();
  if (!out) failure("cannot write ", shown.string(), ": ", std::strerror(errno));
}

}  // namespace

std::string read_file(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) bad_input("cannot read ", path.string(), ": it is a directory");
  std::ifstream in(path, std::ios::binary);
  if (!in) bad_input("cannot read ", path.string(), ": ", std::strerror(errno));
  std::string contents;
  std::string chunk(1 << 16, '\0');
  while (in.read(chunk.data(), std::ssize(chunk)) || in.gcount() > 0) contents.append(chunk, 0, in.gcount());
  if (in.bad()) failure("cannot read ", path.string(), ": ", std::strerror(errno));
  return contents;
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  std::error_code error;
  if (fs::is_directory(path, error)) bad_input("cannot write ", path.string(), ": it is a directory");
  if (is_stream(path)) return write_directly(path, path, write);

  fs::path destination = fs::canonical(path, error);  // A link keeps pointing at the new contents.
  if (error) destination = path;
  const fs::path partial = destination.string() + unique_suffix();
  try {
    write_directly(partial, path, write);
    const fs::file_status earlier = fs::status(destination, error);
    if (!error) fs::permissions(partial, earlier.permissions(), error);
    fs::rename(partial, destination, error);
    if (error) failure("cannot write ", path.string(), ": ", error.message());
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
}

void write_file(const fs::path& path, std::string_view contents) {
  write_file(path, [&](std::ostream& out) { out << contents; });
}

TemporaryDirectory::TemporaryDirectory() {
  const std::string parent = environment("TMPDIR");
  std::string name = (parent.empty() ? "/tmp" : parent) + "/tilewright-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) failure("cannot create ", name, ": ", std::strerror(errno));
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path cache_directory() {
  if (fs::path own = environment("TILEWRIGHT_CACHE_DIR"); !own.empty()) return own;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches / "tilewright";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache/tilewright";
  return {};
}

}  // namespace tw::runtime
