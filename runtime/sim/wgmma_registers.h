// The rules for registers that wgmma uses while the warp runs on: a fence before, and hands off until the wait.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "runtime/sim/fault.h"
#include "runtime/sim/program.h"

namespace tw::sim {

class WgmmaRegisters {
 public:
  WgmmaRegisters(const Program& program);
  void reset();

  void fence();
  /// Returns the instruction's number, from 1.
  Time issue(const code::Wgmma& op, const Party& party);
  void commit() { groups_.push_back(issued_); }
  /// Returns the number of the last instruction that is now over.
  Time wait(int pending);

  /// For an instruction other than wgmma.
  void touch(const Step& step, const Party& party) {
    if (!states_.empty()) check_touch(step, party);
  }
  /// For values passed on by a loop or branch.
  void move(const Step& step);

 private:
  struct State {
    Time busy_until = 0;  ///< The last wgmma to use it.
    int busy_line = code::none;
    std::uint32_t fences_at_touch = 0;
    bool accumulator = false;
  };

  void check_touch(const Step& step, const Party& party);
  void require_idle(const State& state, const Party& party) const;

  Reporter reporter_;
  std::vector<State> states_, in_transit_;
  std::deque<Time> groups_;
  Time issued_ = 0;
  Time finished_ = 0;
  std::uint32_t fences_ = 1;
  bool fenced_since_wait_ = false;
};

}  // namespace tw::sim
