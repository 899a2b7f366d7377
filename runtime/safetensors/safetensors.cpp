#include "tilewright/safetensors.h"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "runtime/safetensors/stream.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"

namespace tw {
namespace {

using namespace runtime;

Tensors read_from(const std::filesystem::path& path, const std::set<std::string>* names) {
  try {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) bad_input("it is a directory");
    std::ifstream in(path, std::ios::binary);
    if (!in) bad_input(std::strerror(errno));
    return safetensors::read(in, names);
  } catch (const Error& error) {
    throw Error(error.kind(), concat("cannot read ", path.string(), ": ", error.what()));
  }
}

}  // namespace

Tensors read_safetensors(const std::filesystem::path& path) { return read_from(path, nullptr); }

Tensors read_safetensors(const std::filesystem::path& path, const std::set<std::string>& names) {
  return read_from(path, &names);
}

void write_safetensors(const std::filesystem::path& path, const Tensors& tensors) {
  write_file(path, [&](std::ostream& out) { safetensors::write(out, tensors); });
}

}  // namespace tw
