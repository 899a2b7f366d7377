#include "lowering/analysis/single_writes.h"

#include "lowering/analysis/accesses.h"

namespace tw::lowering {
namespace {

bool is_invariant(Value value, scf::ForOp loop) {
  if (loop.isDefinedOutsideOfLoop(value)) return true;
  Operation* op = value.getDefiningOp();
  return llvm::isa_and_present<tile::ConstantOp, tile::ComputeOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value input) { return is_invariant(input, loop); });
}

/// The step of `value` from one trip to the next, as a factor of the loop's own step; 0 where it is not known.
std::int64_t growth(Value value, scf::ForOp loop) {
  if (value == loop.getInductionVar()) return 1;
  auto op = value.getDefiningOp<tile::ComputeOp>();
  if (!op || op.getInputs().size() != 2) return 0;
  for (int side = 0; side < 2; ++side) {
    const Value other = op.getInputs()[1 - side];
    if (!is_invariant(other, loop)) continue;
    const std::int64_t inner = growth(op.getInputs()[side], loop);
    if (op.getKind() == ScalarOp::Add || op.getKind() == ScalarOp::Sub) return inner;
    const std::int64_t factor = op.getKind() == ScalarOp::Mul ? constant_of(other).value_or(0) : 0;
    return std::min<std::int64_t>(inner * std::abs(factor), 1 << 24);
  }
  return 0;
}

/// Whether the two stores never meet from different trips of a loop: on some axis, both lie in a band that each trip
/// leaves behind.
bool trips_are_apart(MemoryAccess a, MemoryAccess b) {
  for (auto loop = a.op->getParentOfType<scf::ForOp>(); loop; loop = loop->getParentOfType<scf::ForOp>()) {
    // A persistent grid's trips are different blocks, as the user sees them.
    if (loop->hasAttr(grid_attribute) || !loop->isAncestor(b.op)) continue;
    const auto moves_on = [&](int axis) {
      const std::int64_t step = growth(a.view.offset(axis), loop) * constant_of(loop.getStep()).value_or(1);
      return a.view.offset(axis) == b.view.offset(axis) &&
             step >= std::max(a.view.getSizes()[axis], b.view.getSizes()[axis]);
    };
    if (llvm::none_of(llvm::seq(static_cast<int>(a.view.getSizes().size())), moves_on)) return false;
  }
  return true;
}

}  // namespace

bool is_written_once(Value tensor, tile::LaunchOp launch) {
  const SmallVector<MemoryAccess> all = accesses_to(tensor, launch);
  for (const MemoryAccess& access : all) {
    if (!access.writes || !access.view || !trips_are_apart(access, access)) return false;
    for (const MemoryAccess& earlier : ArrayRef(all.begin(), &access)) {
      const bool apart =
          are_disjoint(access.view, earlier.view) || scf::insideMutuallyExclusiveBranches(access.op, earlier.op);
      if (!apart || !trips_are_apart(access, earlier)) return false;
    }
  }
  return true;
}

}  // namespace tw::lowering
