// One warp's registers, and the arithmetic on them.
#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "runtime/sim/lanes.h"
#include "runtime/sim/program.h"

namespace tw::sim {

class Registers {
 public:
  explicit Registers(const Program& program)
      : program_(&program), narrow_(program.narrow_slots), wide_(program.wide_slots) {}

  [[nodiscard]] code::Type type(code::Reg reg) const { return program_->function->registers[reg]; }

  /// Both throw an internal error for a register of the other width.
  Words& words(code::Reg reg) { return narrow_[slot(reg, false)]; }
  Longs& longs(code::Reg reg) { return wide_[slot(reg, true)]; }

  void fill(code::Reg reg, std::uint64_t bits);
  LaneMask true_lanes(code::Reg predicate);
  /// Reads all of `from` before it writes any of `to`.
  void move(const code::Regs& from, const code::Regs& to);

 private:
  [[nodiscard]] int slot(code::Reg reg, bool wide) const {
    if (program_->is_wide(reg) != wide) reject_width(reg);
    return program_->slots[reg];
  }
  [[noreturn]] static void reject_width(code::Reg reg);

  const Program* program_;
  std::vector<Words> narrow_, narrow_in_transit_;
  std::vector<Longs> wide_, wide_in_transit_;
};

/// What `.ftz` does to operands and results.
inline float flushed(float value) {
  return std::fabs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0F, value) : value;
}

void compute(const code::Alu& op, Registers& registers);
void compute(const code::Shuffle& op, Registers& registers);

}  // namespace tw::sim
