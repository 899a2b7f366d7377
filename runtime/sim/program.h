// A function made ready to run: loops and branches become jumps, so that a warp can stop anywhere and go on later,
// and registers that are never live together share storage, so that a warp's state stays in the cache.
#pragma once

#include <cstdint>
#include <vector>

#include "lowering/thread_code.h"

namespace tw::sim {

struct Step {
  enum class Kind : std::uint8_t {
    Execute,
    Move,      ///< Copies `uses` to `results`, all at once.
    LoopTest,  ///< Goes to `target` unless the loop's index is below its end.
    LoopNext,  ///< Advances the index and goes to `target`.
    Branch,    ///< Goes to `target` where the condition is false.
    Jump,
  };
  Kind kind = Kind::Execute;
  int target = 0;
  const code::Instruction* instruction = nullptr;
  code::Regs uses;
  code::Regs results;
};

struct Program {
  const code::Function* function = nullptr;
  std::vector<Step> steps;
  std::vector<int> slots;  ///< For each register: its place among the wide slots if I64, else among the narrow ones.
  int narrow_slots = 0;
  int wide_slots = 0;
  bool has_wgmma = false;

  [[nodiscard]] bool is_wide(code::Reg reg) const { return function->registers[reg] == code::Type::I64; }
};

/// The result points into `function`. Throws an internal error where a register is used before it is defined.
Program prepare(const code::Function& function);

}  // namespace tw::sim
