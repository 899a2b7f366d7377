#include "runtime/sim/registers.h"

#include "dsl/base/text.h"
#include "tilewright/error.h"

namespace tw::sim {

void Registers::fill(code::Reg reg, std::uint64_t bits) {
  if (type(reg) == code::Type::I64) {
    longs(reg).fill(bits);
  } else {
    words(reg).fill(static_cast<std::uint32_t>(type(reg) == code::Type::Pred ? bits & 1 : bits));
  }
}

LaneMask Registers::true_lanes(code::Reg predicate) {
  const Words& values = words(predicate);
  LaneMask mask = 0;
  for (int lane = 0; lane < warp_size; ++lane) mask |= (0 - values[lane]) & only(lane);
  return mask;
}

void Registers::move(const code::Regs& from, const code::Regs& to) {
  narrow_in_transit_.clear();
  wide_in_transit_.clear();
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (program_->is_wide(to[i])) {
      wide_in_transit_.push_back(longs(from[i]));
    } else {
      narrow_in_transit_.push_back(words(from[i]));
    }
  }
  auto narrow = narrow_in_transit_.begin();
  auto wide = wide_in_transit_.begin();
  for (const code::Reg reg : to) {
    if (program_->is_wide(reg)) {
      longs(reg) = *wide++;
    } else {
      words(reg) = *narrow++;
    }
  }
}

void Registers::reject_width(code::Reg reg) {
  throw Error(Error::Kind::Internal, concat("register ", reg, " has the wrong width for its instruction"));
}

void compute(const code::Shuffle& op, Registers& registers) {
  const Words& values = registers.words(op.value);
  const Words& operand = registers.words(op.lane);
  Words& result = registers.words(op.result);
  const bool butterfly = op.mode == code::ShuffleMode::Butterfly;
  for (std::uint32_t lane = 0; lane < warp_size; ++lane) {
    result[lane] = values[(butterfly ? lane ^ operand[lane] : operand[lane]) % warp_size];
  }
}

}  // namespace tw::sim
