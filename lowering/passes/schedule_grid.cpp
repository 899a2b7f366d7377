// Replaces the grid's indices by arithmetic on the block's number. A persistent block takes points in a loop, so that
// its producer can run ahead into the next one:
//
//   launch(%m, %n) { ^(%i, %j): body }      ->      launch(%m * %n) { for %k = block to %m * %n step blocks { body } }
//
// The numbering walks bands of rows, so that blocks which run together share their tiles in L2. In a cluster, the
// loads that neighbours have in common are cut into parts, and each block loads one for all.
#include "lowering/analysis/accesses.h"
#include "lowering/analysis/slice.h"
#include "lowering/passes/passes.h"
#include "lowering/target/tma.h"

namespace tw::lowering {
namespace {

using enum ScalarOp;

/// The rings' copies that are the same all along one axis of the grid.
struct Reuse {
  SmallVector<tile::CopyOp> copies;
  int bytes = 0;
};

Reuse reuse_along(tile::LaunchOp launch, int axis) {
  const auto follows_axis = [&](const auto& ops) {
    Slice needed;
    for (Operation* op : ops) needed.add(op);
    return needed.contains(launch.getRegion().getArgument(axis));
  };
  // Blocks that share a ring's loads must also go round it together.
  DenseSet<Operation*> in_step;
  for (tile::RingOp ring : all_of_kind<tile::RingOp>(launch)) {
    if (!follows_axis(ring->getUsers())) in_step.insert(ring);
  }
  Reuse reuse;
  for (tile::CopyOp copy : all_of_kind<tile::CopyOp>(launch)) {
    if (!in_step.contains(ring_filled_by(copy)) || follows_axis(std::array{copy})) continue;
    reuse.copies.push_back(copy);
    reuse.bytes += elements_of(copy.getSource()) * element_bytes(copy.getSource());
  }
  return reuse;
}

/// How many rows of the last two axes to walk down before moving across, so that the blocks which run together
/// load as few different tiles as can be. 1 where the grid is not that of a matrix product.
int group_rows(ArrayRef<Reuse> reuse) {
  if (reuse.size() < 2 || reuse.back().bytes == 0 || reuse.end()[-2].bytes == 0) return 1;
  constexpr int blocks_together = 128;
  const std::int64_t square = std::int64_t{blocks_together} * reuse.end()[-2].bytes / reuse.back().bytes;
  int rows = 1;
  while (std::int64_t{rows} * rows * 2 <= square) rows *= 2;
  return rows;
}

/// Marks the copies that a cluster can share, and returns the axis that its blocks lie along, or -1.
int choose_multicast(tile::LaunchOp launch, ArrayRef<Reuse> reuse) {
  // A block that pads a cluster repeats its neighbour's work without storing, so it must not read what that stores.
  const AccessIndex index(launch);
  for (const MemoryAccess& access : accesses_in(launch)) {
    if (!access.writes && !is_shared(access.memory) && index.is_written(access.memory)) return -1;
  }
  const Reuse* most = llvm::max_element(reuse, [](const Reuse& a, const Reuse& b) { return a.bytes < b.bytes; });
  Facts facts;
  int axis = -1;
  for (tile::CopyOp copy : most->copies) {
    const auto parts = copy.getBoxes()
                           ? boxes_for(copy, layout_of(buffer_of(copy.getDestination())), facts, launch.getCluster())
                           : nullptr;
    if (!parts) continue;
    copy.setBoxesAttr(parts);
    ring_filled_by(copy).setMulticast(true);
    axis = static_cast<int>(most - reuse.begin());
  }
  return axis;
}

void guard_stores(tile::LaunchOp launch, Value is_real) {
  llvm::SetVector<Operation*> stores;
  for (const MemoryAccess& access : accesses_in(launch)) {
    if (!access.writes || is_shared(access.memory)) continue;
    stores.insert(isa<tile::MapOp>(access.op->getParentOp()) ? access.op->getParentOp() : access.op);
  }
  launch.walk([&](tile::PrintOp print) { stores.insert(print); });
  for (Operation* store : stores) {
    auto guard = llvm::dyn_cast_if_present<scf::IfOp>(store->getPrevNode());
    if (!guard || guard.getCondition() != is_real) guard = TileBuilder(store).make<scf::IfOp>(is_real);
    store->moveBefore(guard.thenYield());
  }
}

/// Splits a number into a point of the grid, in row-major order but for the last two axes' groups.
Values point_of(TileBuilder& b, Value number, ArrayRef<Value> extents, int group) {
  Values point(extents.size());
  int axis = static_cast<int>(extents.size()) - 1;
  if (group > 1) {
    const Value rows = extents[axis - 1];
    const Value plane = b.compute(Mul, {rows, extents[axis]});
    const Value within = axis > 1 ? b.compute(Rem, {number, plane}) : number;
    const Value band = b.compute(Mul, {extents[axis], b.integer(group)});
    const Value top = b.compute(Mul, {b.compute(Div, {within, band}), b.integer(group)});
    const Value height =
        b.compute(Max, {b.compute(Min, {b.compute(Sub, {rows, top}), b.integer(group)}), b.integer(1)});
    const Value place = b.compute(Rem, {within, band});
    point[axis - 1] = b.compute(Add, {top, b.compute(Rem, {place, height})});
    point[axis] = b.compute(Div, {place, height});
    number = b.compute(Div, {number, plane});
    axis -= 2;
  }
  for (; axis >= 0; --axis) {
    point[axis] = axis > 0 ? b.compute(Rem, {number, extents[axis]}) : number;
    number = b.compute(Div, {number, extents[axis]});
  }
  return point;
}

}  // namespace

void schedule_grid(tile::LaunchOp launch, const PassContext& context) {
  Block& body = launch.getRegion().front();
  const bool has_ring = !all_of_kind<tile::RingOp>(launch).empty();
  const bool persistent = launch.getPersistent().value_or(has_ring && !all_of_kind<tile::GemmOp>(launch).empty());
  launch.setPersistent(persistent);
  SmallVector<Reuse> reuse;
  for (int axis = 0; axis < body.getNumArguments(); ++axis) reuse.push_back(reuse_along(launch, axis));
  const int cluster_axis = context.has(Feature::Clusters) && launch.getCluster() > 1 && !reuse.empty()
                               ? choose_multicast(launch, reuse)
                               : -1;
  if (cluster_axis < 0) launch.setCluster(1);
  const int cluster = launch.getCluster();
  const int group = group_rows(reuse) / (cluster_axis + 2 == std::ssize(reuse) ? cluster : 1);

  TileBuilder b(launch);
  Values extents;
  Value work = b.integer(1);
  for (const auto [axis, extent] : llvm::enumerate(launch.getGrid())) {
    const int together = static_cast<int>(axis) == cluster_axis ? cluster : 1;
    const Value padded = b.compute(Add, {extent, b.integer(together - 1)});
    extents.push_back(b.compute(Max, {b.compute(Div, {padded, b.integer(together)}), b.integer(0)}));
    work = b.compute(Mul, {work, extents.back()});
  }

  const auto statements = llvm::to_vector(llvm::make_pointer_range(body));
  b.setInsertionPointToEnd(&body);
  auto block = b.make<tile::BlockOp>(b.getI32Type(), b.getI32Type());
  Value number = b.compute(Div, {block.getIndex(), b.integer(cluster)});
  if (persistent) {
    auto loop = b.make<scf::ForOp>(number, work, b.compute(Div, {block.getCount(), b.integer(cluster)}));
    loop->setAttr(grid_attribute, b.getUnitAttr());
    b.setInsertionPoint(loop.getBody()->getTerminator());
    number = loop.getInductionVar();
  }
  Values point = point_of(b, number, extents, group);
  Value is_real;
  if (cluster_axis >= 0) {
    const Value extent = launch.getGrid()[cluster_axis];
    const Value rank = b.compute(Rem, {block.getIndex(), b.integer(cluster)});
    point[cluster_axis] = b.compute(Add, {b.compute(Mul, {point[cluster_axis], b.integer(cluster)}), rank});
    if (constant_of(extent).value_or(1) % cluster != 0) {
      is_real = b.compute(Less, {point[cluster_axis], extent});
      const Value last = b.compute(Max, {b.compute(Sub, {extent, b.integer(1)}), b.integer(0)});
      point[cluster_axis] = b.compute(Min, {point[cluster_axis], last});
    }
  }
  for (auto [value, extent] : llvm::zip(point, launch.getGrid())) {
    value = b.make<tile::GridIndexOp>(b.getI32Type(), value, extent);
  }
  for (Operation* op : statements) {
    if (!isa<tile::RingOp>(op)) op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
  }
  for (auto [index, value] : llvm::zip(body.getArguments(), point)) index.replaceAllUsesWith(value);
  body.eraseArguments(0, body.getNumArguments());
  launch.getGridMutable().assign(work);
  if (is_real) guard_stores(launch, is_real);

  context.remark(Remark::Kind::Schedule, launch,
                 concat(persistent ? "persistent blocks" : "a block for each point",
                        group > 1 ? concat(", in bands of ", group, " rows") : "",
                        cluster > 1 ? concat(", in clusters of ", cluster, " along axis ", cluster_axis) : ""));
}

}  // namespace tw::lowering
