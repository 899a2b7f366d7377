// The table of element types: all that the compiler, the runtime, exported C and Python know of each.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "dsl/base/half.h"
#include "dsl/base/table.h"
#include "tilewright/types.h"

namespace tw {

struct ElementInfo {
  enum class Kind : std::uint8_t { Boolean, Integer, Float };

  std::string_view name;
  Kind kind = Kind::Float;
  int bits = 0;      ///< In memory.
  int tma_code = 0;  ///< Its CUtensorMapDataType.
  std::string_view in_safetensors;
  std::string_view in_torch;
  double tolerance = 0;  ///< The relative L2 error that `check` allows where it is the narrowest type.
  double (*decode)(std::uint64_t bits) = nullptr;
  /// Rounds to nearest even. An integer must be in range.
  std::uint64_t (*encode)(double value) = nullptr;

  /// Narrow elements share a 32-bit register, with the first in its low bits.
  [[nodiscard]] constexpr int per_register() const { return bits < 32 ? 32 / bits : 1; }
};

constexpr ElementInfo element_row(DType type) {
  using enum ElementInfo::Kind;
  using Bits = std::uint64_t;
  constexpr auto integer = [](double value) -> Bits { return std::llrint(value); };
  // clang-format off
  switch (type) {
    case DType::Bool:
      return {"bool", Boolean, 8, 0, "BOOL", "bool", 0,
              [](Bits bits) -> double { return bits; }, [](double value) -> Bits { return value != 0 ? 1 : 0; }};
    case DType::I32:
      return {"i32", Integer, 32, 3, "I32", "int32", 0,
              [](Bits bits) -> double { return static_cast<std::int32_t>(bits); }, integer};
    case DType::I64:
      return {"i64", Integer, 64, 5, "I64", "int64", 0,
              [](Bits bits) -> double { return static_cast<std::int64_t>(bits); }, integer};
    case DType::F16:
      return {"f16", Float, 16, 6, "F16", "float16", 1.5e-3,
              [](Bits bits) -> double { return from_f16(bits); },
              [](double value) -> Bits { return to_f16(rounded_to_odd(value)); }};
    case DType::BF16:
      return {"bf16", Float, 16, 9, "BF16", "bfloat16", 8e-3,
              [](Bits bits) -> double { return from_bf16(bits); },
              [](double value) -> Bits { return to_bf16(rounded_to_odd(value)); }};
    case DType::F32:
      return {"f32", Float, 32, 7, "F32", "float32", 1e-5,
              [](Bits bits) -> double { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); },
              [](double value) -> Bits { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }};
  }
  // clang-format on
  return {};
}

inline constexpr auto element_table = table_of<DType, element_row>();

constexpr const ElementInfo& info_of(DType type) { return element_table.at(static_cast<int>(type)); }

// The public header repeats this one fact, as the language's templates need it.
static_assert([] {
  for (std::size_t i = 0; i < element_table.size(); ++i) {
    if (is_float(static_cast<DType>(i)) != (element_table[i].kind == ElementInfo::Kind::Float)) return false;
  }
  return true;
}());

}  // namespace tw
