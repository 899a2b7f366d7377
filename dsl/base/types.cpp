#include "tilewright/types.h"

#include "dsl/base/elements.h"
#include "dsl/base/targets.h"

namespace tw {

std::string_view name_of(DType type) { return info_of(type).name; }
std::optional<DType> parse_dtype(std::string_view name) { return find_in<DType>(element_table, name); }
int size_of(DType type) { return info_of(type).bits / 8; }

std::string_view name_of(Arch arch) { return info_of(arch).name; }
std::optional<Arch> parse_arch(std::string_view name) { return find_in<Arch>(target_table, name); }

Target Target::of(Arch arch) { return {.arch = arch, .shared_bytes = info_of(arch).shared_bytes}; }
bool Target::has(Feature feature) const { return info_of(arch).has(feature); }

std::string_view version() { return TILEWRIGHT_VERSION; }

}  // namespace tw
