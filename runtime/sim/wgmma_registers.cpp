#include "runtime/sim/wgmma_registers.h"

#include <algorithm>

#include "dsl/base/text.h"

namespace tw::sim {

WgmmaRegisters::WgmmaRegisters(const Program& program)
    : reporter_(*program.function), states_(program.has_wgmma ? program.slots.size() : 0) {}

void WgmmaRegisters::reset() {
  std::ranges::fill(states_, State{});
  groups_.clear();
  issued_ = finished_ = 0;
  fences_ = 1;
  fenced_since_wait_ = false;
}

void WgmmaRegisters::fence() {
  ++fences_;
  fenced_since_wait_ = true;
}

Time WgmmaRegisters::issue(const code::Wgmma& op, const Party& party) {
  ++issued_;
  if (states_.empty()) return issued_;
  // A fresh accumulator lands in registers that other instructions have used.
  bool fenced = !op.c.empty() || fenced_since_wait_;
  for (const code::Reg reg : op.c) fenced &= states_[reg].fences_at_touch != fences_;
  if (op.a.size() > 1) {
    for (const code::Reg reg : op.a) {
      State& state = states_[reg];
      if (state.accumulator) require_idle(state, party);
      fenced &= state.fences_at_touch != fences_;
      state = {issued_, party.line, state.fences_at_touch, false};
    }
  }
  if (!fenced) {
    reporter_.fail(party.line, concat("missing wgmma fence: ", reporter_.describe(party),
                                      " uses registers that were touched after the last wgmma.fence"));
  }
  for (const code::Reg reg : op.d) states_[reg] = {issued_, party.line, 0, true};
  return issued_;
}

Time WgmmaRegisters::wait(int pending) {
  for (; std::ssize(groups_) > pending; groups_.pop_front()) finished_ = groups_.front();
  fenced_since_wait_ = false;
  return finished_;
}

void WgmmaRegisters::require_idle(const State& state, const Party& party) const {
  if (state.busy_until <= finished_) return;
  reporter_.fail(party.line, concat(state.accumulator ? "accumulator" : "wgmma operand", " touched before its wait: ",
                                    reporter_.describe(party), " uses a register of the wgmma at ",
                                    reporter_.place(state.busy_line), ", which may still be in flight"));
}

void WgmmaRegisters::check_touch(const Step& step, const Party& party) {
  for (const code::Reg reg : step.uses) {
    State& state = states_[reg];
    if (!state.accumulator) continue;
    require_idle(state, party);
    state.fences_at_touch = fences_;
  }
  for (const code::Reg reg : step.results) {
    // A loop's next trip defines the same register again.
    require_idle(states_[reg], party);
    states_[reg] = {.fences_at_touch = fences_};
  }
}

void WgmmaRegisters::move(const Step& step) {
  if (states_.empty()) return;
  in_transit_.clear();
  for (const code::Reg reg : step.uses) in_transit_.push_back(states_[reg]);
  for (std::size_t i = 0; i < step.results.size(); ++i) states_[step.results[i]] = in_transit_[i];
}

}  // namespace tw::sim
