#include "tilewright/safetensors.h"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "runtime/safetensors/stream.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"

namespace tw {

using namespace runtime;

Tensors runtime::safetensors::read_from(const std::filesystem::path& path, const std::set<std::string>* names,
                                        std::vector<std::string>* passed_over) {
  try {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) bad_input("it is a directory");
    std::ifstream in(path, std::ios::binary);
    if (!in) bad_input(std::strerror(errno));
    return safetensors::read(in, names, passed_over);
  } catch (const Error& error) {
    throw Error(error.kind(), concat("cannot read ", path.string(), ": ", error.what()));
  }
}

Tensors read_safetensors(const std::filesystem::path& path) { return safetensors::read_from(path, nullptr); }

Tensors read_safetensors(const std::filesystem::path& path, const std::set<std::string>& names) {
  return safetensors::read_from(path, &names);
}

void write_safetensors(const std::filesystem::path& path, const Tensors& tensors) {
  write_file(path, [&](std::ostream& out) { safetensors::write(out, tensors); });
}

}  // namespace tw
