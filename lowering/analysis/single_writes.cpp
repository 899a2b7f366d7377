#include "lowering/analysis/single_writes.h"

#include "lowering/analysis/arithmetic.h"

namespace tw::lowering {
namespace {

/// How far a value moves from one trip to the next, as a factor of the loop's own step: 0 if it stays the same, and
/// empty where that is not known.
std::optional<std::int64_t> growth(Value root, scf::ForOp loop) {
  DenseMap<Value, std::optional<std::int64_t>> known = {{loop.getInductionVar(), 1}};
  return derive_upward(root, known, [&](Value value) -> std::optional<std::int64_t> {
    if (loop.isDefinedOutsideOfLoop(value) || value.getDefiningOp<tile::ConstantOp>()) return 0;
    auto op = value.getDefiningOp<tile::ComputeOp>();
    if (!op) return std::nullopt;
    if (llvm::all_of(op.getInputs(), [&](Value input) { return known.at(input) == 0; })) return 0;
    for (int side = 0; side < 2 && op.getInputs().size() == 2; ++side) {
      const Value other = op.getInputs()[1 - side];
      const std::optional<std::int64_t> inner = known.at(op.getInputs()[side]);
      if (!inner || known.at(other) != 0) continue;
      if (op.getKind() == ScalarOp::Add || op.getKind() == ScalarOp::Sub) return inner;
      if (const std::optional<std::int64_t> factor = constant_of(other); factor && op.getKind() == ScalarOp::Mul) {
        return std::min<std::int64_t>(*inner * std::abs(*factor), 1 << 24);
      }
    }
    return std::nullopt;
  });
}

/// Whether the stores never meet from different trips of a loop: on some axis, all those in it lie in a band that each
/// trip leaves behind.
bool trips_are_apart(ArrayRef<MemoryAccess> stores, int rank) {
  llvm::MapVector<Operation*, SmallVector<tile::ViewOp>> views_in;
  for (const MemoryAccess& store : stores) {
    for (auto loop = store.op->getParentOfType<scf::ForOp>(); loop; loop = loop->getParentOfType<scf::ForOp>()) {
      // A persistent grid's trips are different blocks, as the user sees them.
      if (!loop->hasAttr(grid_attribute)) views_in[loop].push_back(store.view);
    }
  }
  return llvm::all_of(views_in, [&](auto& entry) {
    auto loop = cast<scf::ForOp>(entry.first);
    return llvm::any_of(llvm::seq(rank), [&](int axis) {
      const Value offset = entry.second.front().offset(axis);
      const std::int64_t step = growth(offset, loop).value_or(0) * constant_of(loop.getStep()).value_or(1);
      return llvm::all_of(entry.second, [&](tile::ViewOp view) {
        return view.offset(axis) == offset && step >= view.getSizes()[axis];
      });
    });
  });
}

/// Whether no two stores of one trip share an element. Along an axis on which they differ only by constants, they fall
/// into groups that cannot meet, so that few pairs are left to compare.
bool are_all_apart(SmallVector<MemoryAccess> stores, int axis, int rank) {
  if (axis == rank) {
    for (const MemoryAccess& store : stores) {
      for (const MemoryAccess& earlier : ArrayRef(stores.begin(), &store)) {
        if (!are_disjoint(store.view, earlier.view) && !scf::insideMutuallyExclusiveBranches(store.op, earlier.op)) {
          return false;
        }
      }
    }
    return true;
  }
  const auto start = [&](MemoryAccess store) { return split_constant(store.view.offset(axis)); };
  if (llvm::any_of(stores, [&](const MemoryAccess& store) { return start(store).first != start(stores[0]).first; })) {
    return are_all_apart(stores, axis + 1, rank);
  }
  llvm::sort(stores, [&](const MemoryAccess& a, const MemoryAccess& b) { return start(a).second < start(b).second; });
  SmallVector<MemoryAccess> group;
  std::int64_t end = std::numeric_limits<std::int64_t>::min();
  for (MemoryAccess store : stores) {
    if (!group.empty() && start(store).second >= end && !are_all_apart(std::exchange(group, {}), axis + 1, rank)) {
      return false;
    }
    group.push_back(store);
    end = std::max(end, start(store).second + store.view.getSizes()[axis]);
  }
  return are_all_apart(group, axis + 1, rank);
}

}  // namespace

DenseSet<Value> written_once(tile::LaunchOp launch) {
  const AccessIndex index(launch);
  DenseSet<Value> tensors;
  for (tile::TensorOp tensor : launch->getBlock()->getOps<tile::TensorOp>()) {
    const ArrayRef<MemoryAccess> all = index.to(tensor);
    if (!all.empty() && llvm::all_of(all, [](const MemoryAccess& access) { return access.writes && access.view; }) &&
        trips_are_apart(all, rank_of(tensor)) && are_all_apart(llvm::to_vector(all), 0, rank_of(tensor))) {
      tensors.insert(tensor);
    }
  }
  return tensors;
}

}  // namespace tw::lowering
