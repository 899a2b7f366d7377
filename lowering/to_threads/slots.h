// Where a role stands in each ring: at which slot, and waiting for which parity.
#pragma once

#include "lowering/to_threads/emitter.h"

namespace tw::lowering {

class Slots {
 public:
  struct Slot {
    Value index;
    Value phase;
  };

  explicit Slots(Emitter& e) : e_(&e) {}

  /// The first wait wraps around to slot 0. A new mbarrier counts as having completed parity 1, which lets the side
  /// that fills through.
  void start(tile::RingWaitOp wait) {
    slots_[wait.getRing()] = {e_->i32(depth(wait.getRing()) - 1), e_->i32(wait.getToFill() ? 0 : 1)};
  }

  void advance(Value ring) {
    Slot& slot = slots_[ring];
    const Natural next = index(ring) + 1;
    const Value wraps = next.is(depth(ring));
    slot = {e_->alu(AluOp::Select, {wraps, e_->i32(0), next}),
            e_->alu(AluOp::Select, {wraps, e_->alu(AluOp::Xor, {slot.phase, e_->i32(1)}), slot.phase})};
  }

  [[nodiscard]] const Slot& at(Value ring) const { return slots_.at(ring); }
  [[nodiscard]] Natural index(Value ring) const { return {e_, at(ring).index}; }
  /// With what a loop or branch has carried.
  void set(Value ring, Slot slot) { slots_[ring] = {depth(ring) == 1 ? e_->i32(0) : slot.index, slot.phase}; }

 private:
  static int depth(Value ring) { return cast<tile::RingType>(ring.getType()).getDepth(); }

  Emitter* e_;
  DenseMap<Value, Slot> slots_;
};

}  // namespace tw::lowering
