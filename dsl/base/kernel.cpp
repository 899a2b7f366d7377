#include "tilewright/kernel.h"

#include "dsl/base/text.h"
#include "tilewright/error.h"

namespace tw {
namespace {

auto& find_named(auto& map, const std::string& name, const char* what) {
  const auto found = map.find(name);
  if (found == map.end()) throw Error(Error::Kind::BadInput, concat("there is no ", what, " called '", name, "'"));
  return found->second;
}

}  // namespace

int Variant::operator[](const std::string& name) const {
  return static_cast<int>(find_named(extents, name, "static extent"));
}

std::int64_t Problem::operator[](const std::string& name) const {
  return find_named(dynamic_extents.contains(name) ? dynamic_extents : variant.extents, name, "extent");
}

ExactTensor& ExactArgs::operator[](const std::string& name) { return find_named(tensors, name, "tensor"); }
HostTensor& SampleArgs::operator[](const std::string& name) { return find_named(tensors, name, "input tensor"); }

}  // namespace tw
