#include "tilewright/types.h"

#include <algorithm>
#include <array>

namespace tw {
namespace {

constexpr std::array<std::string_view, 6> dtype_names = {"bool", "i32", "i64", "f16", "bf16", "f32"};
constexpr std::array<std::string_view, 2> arch_names = {"sm_80", "sm_90a"};

template <class Enum> std::optional<Enum> parse(const auto& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(DType type) { return dtype_names.at(static_cast<int>(type)); }
std::optional<DType> parse_dtype(std::string_view name) { return parse<DType>(dtype_names, name); }

int size_of(DType type) {
  constexpr std::array sizes = {1, 4, 8, 2, 2, 4};
  return sizes.at(static_cast<int>(type));
}

std::string_view name_of(Arch arch) { return arch_names.at(static_cast<int>(arch)); }
std::optional<Arch> parse_arch(std::string_view name) { return parse<Arch>(arch_names, name); }

Target Target::of(Arch arch) { return {.arch = arch, .shared_bytes = (arch == Arch::sm_90a ? 227 : 99) * 1024}; }

std::string_view version() { return TILEWRIGHT_VERSION; }

}  // namespace tw
