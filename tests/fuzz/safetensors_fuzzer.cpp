// Any bytes are either refused as bad input, or give tensors that survive being written and read again.
#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "runtime/safetensors/stream.h"
#include "tilewright/error.h"

namespace {

namespace safetensors = tw::runtime::safetensors;

bool same(const tw::Tensors::value_type& a, const tw::Tensors::value_type& b) {
  return a.first == b.first && a.second.dtype() == b.second.dtype() && a.second.shape() == b.second.shape() &&
         std::ranges::equal(a.second.bytes(), b.second.bytes());
}

void try_file(const std::string& bytes, const std::set<std::string>* names) {
  tw::Tensors tensors;
  try {
    std::istringstream in(bytes);
    tensors = safetensors::read(in, names);
  } catch (const tw::Error& error) {
    if (error.kind() != tw::Error::Kind::BadInput) std::abort();
    return;
  }
  std::stringstream copy;
  safetensors::write(copy, tensors);
  if (!std::ranges::equal(tensors, safetensors::read(copy, nullptr), same)) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  try_file(bytes, nullptr);

  // Mutations seldom keep a stated length right, so the first line also stands for a header of the right length.
  const std::uint64_t length = std::min(bytes.find('\n'), size);
  bytes.erase(length, 1).insert(0, reinterpret_cast<const char*>(&length), sizeof length);
  const std::set<std::string> names = {"x"};
  try_file(bytes, nullptr);
  try_file(bytes, &names);
  return 0;
}
