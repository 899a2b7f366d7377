// A copy by cp.async lands later. Copies that follow one another share one wait, which stands before the next
// statement, so the rest of the compiler may take them for ordinary stores:
//
//   copy %x, %a;  copy %y, %b;  barrier      ->      copy %x, %a;  copy %y, %b;  wait;  barrier
//
// A ring's own cp.async copies need none, as they arrive on its mbarrier. Those that stand in for TMA are rare, so the
// producer can afford to wait for them and fence them on the spot, and the ring counts the same arrivals either way.
#include "lowering/passes/passes.h"

namespace tw::lowering {
namespace {

class Debts {
 public:
  static void settle_in(Block& block) {
    Debts debts;
    for (Operation* op : llvm::to_vector(llvm::make_pointer_range(block))) {
      if (debts.note(op) || isa<tile::ComputeOp, tile::ConstantOp, tile::ViewOp, tile::AllocOp>(op)) continue;
      debts.settle(TileBuilder(op));
      for (mlir::Region& region : op->getRegions()) {
        if (!region.empty() && !isa<tile::MapOp>(op)) settle_in(region.front());
      }
    }
    if (!block.empty()) debts.settle(TileBuilder::after(&block.back()));
  }

 private:
  /// Returns whether the op is a copy into shared memory, or TMA's with its fallback.
  bool note(Operation* op) {
    const bool falls_back =
        op->hasAttr(fallback_attribute) && !cast<scf::IfOp>(op).elseBlock()->without_terminator().empty();
    auto copy = dyn_cast<tile::CopyOp>(falls_back ? &cast<scf::IfOp>(op).elseBlock()->front() : op);
    if (!copy || !is_shared(copy.getDestination())) return false;
    const bool async = copy.getRun() && copy.getRunAttr().getAsync();
    if (!falls_back && (!async || ring_filled_by(copy))) return true;
    TileBuilder b = TileBuilder::after(op);
    const Value always = b.constant(b.getI1Type(), 1);
    const Value ran = falls_back ? b.compute(ScalarOp::Xor, {op->getOperand(0), always}) : always;
    const auto owe = [&](Value& debt) { debt = debt ? b.compute(ScalarOp::Or, {debt, ran}) : ran; };
    if (async) owe(wait_);
    if (falls_back) owe(fence_);
    if (async) TileBuilder::after(copy).commit(Queue::Copies);
    line_ = copy.getLoc();
    return true;
  }

  void settle(TileBuilder b) {
    if (line_) b.location = *line_;
    if (const Value owed = std::exchange(wait_, {})) b.only_if(owed, [&] { b.wait(b.latest(Queue::Copies)); });
    if (const Value owed = std::exchange(fence_, {})) b.only_if(owed, [&] { b.fence(); });
  }

  Value wait_, fence_;  ///< The conditions under which each is owed; null where it is not.
  std::optional<mlir::Location> line_;
};

}  // namespace

void finish_copies(tile::LaunchOp launch, const PassContext&) { Debts::settle_in(*launch.getBody()); }

}  // namespace tw::lowering
