// The table of gemm atoms. An atom is one tensor-core instruction, as data: `choose-gemms` takes the first that suits a
// product and stores it on the op, and later passes read its shape and layouts from here.
#pragma once

#include "dsl/base/table.h"
#include "lowering/layout/distribution.h"
#include "tilewright/types.h"

namespace tw::lowering {

/// In order of preference.
enum class Atom : std::uint8_t { WgmmaBf16, WgmmaF16, MmaBf16, MmaF16 };

struct AtomInfo {
  enum class Instruction : std::uint8_t { Wgmma, Mma };
  /// Of a whole operand or result, on a grid of warps.
  using Layout = Distribution (*)(Point shape, int warp_rows, int warp_columns);

  std::string_view name;
  Instruction instruction = Instruction::Mma;
  std::optional<Feature> needs;
  DType element = DType::BF16;  ///< Of both operands. Sums are f32.
  int warps = 1;                ///< That issue it together, one above another.
  int rows = 16;                ///< Of each warp.
  int columns = 8;              ///< N is a multiple of this,
  int most_columns = 8;         ///< up to this.
  int depth = 16;               ///< K.
  /// It reads B, and A too if that is in shared memory, through descriptors. Otherwise both pass through registers.
  bool reads_shared = false;
  bool asynchronous = false;
  Layout result = Distribution::accumulator;
  Layout left = [](Point shape, int warp_rows, int) { return Distribution::accumulator(shape, warp_rows, 1); };
  Layout right = Distribution::right_operand;
};

constexpr AtomInfo atom_row(Atom atom) {
  using enum AtomInfo::Instruction;
  constexpr auto wgmma = [](std::string_view name, DType element) {
    return AtomInfo{name, Wgmma, Feature::Wgmma, element, 4, 16, 8, 256, 16, true, true};
  };
  switch (atom) {
    case Atom::WgmmaBf16: return wgmma("wgmma.bf16", DType::BF16);
    case Atom::WgmmaF16: return wgmma("wgmma.f16", DType::F16);
    case Atom::MmaBf16: return {"mma.bf16", Mma, std::nullopt, DType::BF16};
    case Atom::MmaF16: return {"mma.f16", Mma, std::nullopt, DType::F16};
  }
  return {};
}

inline constexpr auto atom_table = table_of<Atom, atom_row>();

constexpr const AtomInfo& info_of(Atom atom) { return atom_table.at(static_cast<int>(atom)); }

}  // namespace tw::lowering
