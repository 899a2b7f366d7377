// A buffer that one team fills, and that others then only read, goes into a ring like the producer's. With several
// slots, that team can be trips ahead of the others:
//
//   store %s, %a {team 1}            ring_wait {to_fill, team 1};  store %s, %a {team 1};  ring_commit {team 1}
//   gemm %a, %v              ->      ring_wait;  gemm %a, %v;  ring_release
//
// Each team that uses one of the producer's rings also gets its own wait and release of that.
//
// No role can wait for ever. Each runs its part of one program, in which a ring's wait to fill, its commit, and the
// others' waits and releases stand in that order in one block. So the earliest op that has not run waits for nothing.
// Later passes keep that true: they move a release no further than its block's end, or by one trip in a deeper ring.
#include "lowering/passes/link_teams.h"

#include "lowering/analysis/accesses.h"

namespace tw::lowering {
namespace {

/// Some statements of one block, from the first to the last.
struct Span {
  Operation* first = nullptr;
  Operation* last = nullptr;

  void cover(Span other) {
    if (first == nullptr || other.first->isBeforeInBlock(first)) first = other.first;
    if (last == nullptr || last->isBeforeInBlock(other.last)) last = other.last;
  }
  void cover(Operation* statement) { cover({statement, statement}); }
};

using Spans = std::map<int, Span>;  // By team.

void take_slots(Value ring, const Spans& takers) {
  for (const auto& [team, span] : takers) {
    set_team(TileBuilder(span.first).make<tile::RingWaitOp>(ring), team);
    set_team(TileBuilder::after(span.last).make<tile::RingReleaseOp>(ring, Value()), team);
  }
}

void share_loads(tile::RingWaitOp wait, const AccessIndex& accesses, int producer) {
  const Value ring = wait.getRing();
  wait.setToFill(true);
  set_team(wait, producer);
  Spans takers;
  Operation* commit = nullptr;
  for (Operation* user : llvm::to_vector(ring.getUsers())) {
    if (isa<tile::RingCommitOp>(user)) set_team(commit = user, producer);
    if (auto buffer = dyn_cast<tile::AllocOp>(user)) {
      for (const MemoryAccess& access : accesses.to(buffer)) {
        if (isa<tile::CopyOp>(access.op) && access.writes) {
          set_team(access.op, producer);
        } else {
          takers[team_of(access.op)].cover(wait->getBlock()->findAncestorOpInBlock(*access.op));
        }
      }
    }
    if (isa<tile::RingReleaseOp>(user)) user->erase();
  }
  if (takers.empty()) takers[0].cover(commit);
  take_slots(ring, takers);
}

/// Buffers that can change hands together.
struct Delivery {
  int giver = 0;
  Span filling;  ///< From the giver's first access to its last write.
  Spans takers;
  SmallVector<tile::AllocOp> buffers;

  [[nodiscard]] Block* block() const { return filling.first->getBlock(); }
  [[nodiscard]] bool is_filled_first() const {
    return llvm::all_of(takers, [&](const auto& taker) { return filling.last->isBeforeInBlock(taker.second.first); });
  }

  /// In one ring, the takers would wait for such a product, and the giver could not start on it before they had
  /// finished.
  [[nodiscard]] bool is_a_product_before(const Delivery& later) const {
    for (Operation* op = filling.last; op->isBeforeInBlock(later.filling.last); op = op->getNextNode()) {
      if (team_of(op) == giver && !all_of_kind<tile::GemmOp>(op).empty()) return true;
    }
    return false;
  }

  bool absorb(const Delivery& other) {
    if (giver != other.giver || block() != other.block() ||
        !llvm::equal(llvm::make_first_range(takers), llvm::make_first_range(other.takers))) {
      return false;
    }
    if (is_a_product_before(other) || other.is_a_product_before(*this)) return false;
    Delivery both = *this;
    both.filling.cover(other.filling);
    for (const auto& [team, span] : other.takers) both.takers[team].cover(span);
    if (!both.is_filled_first()) return false;
    both.buffers.append(other.buffers);
    *this = std::move(both);
    return true;
  }
};

/// Empty unless one team does all the writing, before any other reads.
std::optional<Delivery> delivery_of(tile::AllocOp buffer, ArrayRef<MemoryAccess> accesses) {
  const auto* write = llvm::find_if(accesses, [](const MemoryAccess& access) { return access.writes; });
  if (write == accesses.end()) return std::nullopt;
  Block* block = accesses.front().op->getBlock();
  while (block->findAncestorOpInBlock(*accesses.back().op) == nullptr) block = block->getParentOp()->getBlock();
  Delivery delivery{.giver = team_of(write->op), .buffers = {buffer}};
  for (const MemoryAccess& access : accesses) {
    Operation* statement = block->findAncestorOpInBlock(*access.op);
    if (const int team = team_of(access.op); team != delivery.giver) {
      if (access.writes) return std::nullopt;
      delivery.takers[team].cover(statement);
    } else if (&access <= write || access.writes) {
      delivery.filling.cover(statement);
    }
  }
  return delivery.is_filled_first() ? std::optional(delivery) : std::nullopt;
}

/// Whether nothing is kept in it from one run of the block to the next.
bool starts_anew(tile::AllocOp buffer, MemoryAccess first, Block* block) {
  if (block->front().getParentOfType<scf::ForOp>() == buffer->getParentOfType<scf::ForOp>()) return true;
  return first.writes && first.op->getBlock() == block && elements_of(first.view) == elements_of(buffer);
}

int depth_of(const Delivery& delivery, tile::LaunchOp launch) {
  auto loop = delivery.filling.first->getParentOfType<scf::ForOp>();
  if (!loop) return 1;
  const ArrayRef<int> stages = launch->getAttrOfType<mlir::DenseI32ArrayAttr>(team_stages_attribute).asArrayRef();
  int stated = stages[delivery.giver];
  for (const int team : llvm::make_first_range(delivery.takers)) stated = std::max(stated, stages[team]);
  return stated > 0 ? stated : std::max(1, stages_around(loop));
}

void form_ring(const Delivery& delivery, tile::LaunchOp launch, const PassContext& context) {
  const int depth = depth_of(delivery, launch);
  const Value ring = add_team_ring(launch, depth, delivery.filling.first->getLoc());
  for (tile::AllocOp buffer : delivery.buffers) buffer.getRingMutable().assign(ring);
  auto wait = TileBuilder(delivery.filling.first).make<tile::RingWaitOp>(ring);
  wait.setToFill(true);
  set_team(wait, delivery.giver);
  set_team(TileBuilder::after(delivery.filling.last).make<tile::RingCommitOp>(ring), delivery.giver);
  take_slots(ring, delivery.takers);
  std::vector<std::string> names, takers;
  for (tile::AllocOp buffer : delivery.buffers) names.push_back(buffer.getName().str());
  for (const int team : llvm::make_first_range(delivery.takers)) takers.push_back(concat("team ", team));
  context.remark(Remark::Kind::Ring, wait,
                 concat("team ", delivery.giver, " fills a ring of ", depth, " with '", tw::join(names, "', '"),
                        "' for ", tw::join(takers, " and ")));
}

}  // namespace

Value add_team_ring(tile::LaunchOp launch, int depth, mlir::Location location) {
  TileBuilder b(OpBuilder::atBlockBegin(launch.getBody()), location);
  auto ring = b.make<tile::RingOp>(b.getType<tile::RingType>(depth));
  ring->setAttr(between_teams_attribute, b.getUnitAttr());
  ring.setByArrival(true);
  ring.setByLanes(true);
  return ring;
}

void hand_over(ArrayRef<tile::AllocOp> buffers, tile::LaunchOp launch, const PassContext& context) {
  const AccessIndex index(launch);
  std::vector<Delivery> deliveries;
  for (tile::AllocOp buffer : buffers) {
    const ArrayRef<MemoryAccess> accesses = index.to(buffer);
    const std::optional<Delivery> delivery = buffer.getRing() ? std::nullopt : delivery_of(buffer, accesses);
    if (!delivery || delivery->takers.empty()) continue;
    if (!starts_anew(buffer, accesses.front(), delivery->block())) {
      context.remark(stages_around(accesses.front().op) >= 2 ? Remark::Kind::Slow : Remark::Kind::Ring,
                     accesses.front().op,
                     concat("'", buffer.getName().str(), "' is not filled ahead by team ", delivery->giver,
                            ": part of it may be kept from earlier. Declare it inside the loop"));
    } else if (llvm::none_of(deliveries, [&](Delivery& earlier) { return earlier.absorb(*delivery); })) {
      deliveries.push_back(*delivery);
    }
  }
  for (const Delivery& delivery : deliveries) form_ring(delivery, launch, context);
}

void link_teams(tile::LaunchOp launch, const PassContext& context) {
  if (!has_teams(launch)) return;
  const AccessIndex accesses(launch);
  for (const tile::RingWaitOp wait : all_of_kind<tile::RingWaitOp>(launch))
    share_loads(wait, accesses, team_count(launch));
  hand_over(all_of_kind<tile::AllocOp>(launch), launch, context);
}

}  // namespace tw::lowering
