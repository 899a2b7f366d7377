// Runs after allocation, so it sees buffers that share bytes. It walks each loop until nothing new reaches the top,
// so it sees hazards across the back edge. The producer's copies are ordered by their rings, and are passed over.
#include "lowering/analysis/accesses.h"
#include "lowering/analysis/single_writes.h"
#include "lowering/analysis/views.h"
#include "lowering/passes/passes.h"

namespace tw::lowering {
namespace {

/// A set that keeps its order, so that remarks are the same on every run.
struct Accesses : SmallVector<MemoryAccess> {
  /// Whether anything was new.
  bool add(ArrayRef<MemoryAccess> more) {
    const std::size_t before = size();
    for (const MemoryAccess& access : more) {
      if (!llvm::is_contained(*this, access)) push_back(access);
    }
    return size() > before;
  }
};

struct Pending {
  Accesses unordered;    ///< Since the last barrier.
  Accesses unfenced;     ///< Ordinary stores to shared memory since the last fence.
  Accesses multiplying;  ///< Reads by wgmma, which last until their wait.
  Accesses storing;      ///< Reads by TMA stores, likewise.

  bool add(const Pending& other) {
    const std::array grew = {unordered.add(other.unordered), unfenced.add(other.unfenced),
                             multiplying.add(other.multiplying), storing.add(other.storing)};
    return llvm::is_contained(grew, true);
  }
};

bool is_atomic(const MemoryAccess& access) { return access.op->hasAttrOfType<mlir::UnitAttr>("atomic"); }

/// Whether each element is touched both times by one and the same thread.
bool by_one_thread(MemoryAccess a, MemoryAccess b, int threads) {
  const auto fragment = [](Operation* op) { return isa<tile::LoadOp>(op) ? op->getResult(0) : op->getOperand(0); };
  if (!isa<tile::LoadOp, tile::StoreOp>(a.op) || !isa<tile::LoadOp, tile::StoreOp>(b.op) || a.view != b.view)
    return false;
  const Distribution layout = layout_of(fragment(a.op));
  if (!llvm::all_of(a.view.getBounds(), [](Value bound) { return constant_of(bound).has_value(); }) ||
      layout != layout_of(fragment(b.op)) || layout.owners() != threads) {
    return false;
  }
  if (!is_shared(a.memory)) return true;
  // ldmatrix and stmatrix are the whole warp's.
  Facts facts;
  const Window window = window_of(a.view, layout_of(buffer_of(a.view)), facts);
  return SharedAccess(window, layout, threads, true).form() == SharedAccess::Form::Vector;
}

class BarrierInserter {
 public:
  BarrierInserter(tile::LaunchOp launch, const PassContext& context) : launch_(launch), context_(context) {
    for (const MemoryAccess& access : accesses_in(launch)) {
      if (access.async) async_.push_back(access);
      if (!is_shared(access.memory) && !settled_.contains(access.memory)) {
        settled_[access.memory] = !is_written(access.memory, launch) || is_written_once(access.memory, launch);
      }
    }
  }

  void run() {
    Block& body = launch_.getMain().front();
    Pending pending;
    visit(body, pending);
    // Shared memory goes when the block ends.
    if (!pending.storing.empty() || launch_.getSlabs() > 0) {
      TileBuilder(OpBuilder::atBlockEnd(&body), launch_.getLoc()).make<tile::StoreWaitOp>();
    }
  }

 private:
  void visit(Block& block, Pending& pending) {
    for (Operation& op : block) {
      llvm::TypeSwitch<Operation*>(&op)
          .Case([&](scf::ForOp loop) { visit_loop(loop, pending); })
          .Case([&](scf::IfOp branch) {
            Pending otherwise = pending;
            visit(*branch.thenBlock(), pending);
            if (branch.elseBlock()) visit(*branch.elseBlock(), otherwise);
            pending.add(otherwise);
          })
          .Case([&](tile::BarrierOp) { pending.unordered.clear(); })
          .Case([&](tile::FenceOp) { pending.unfenced.clear(); })
          .Case([&](tile::StoreWaitOp) { pending.unordered.add(std::exchange(pending.storing, {})); })
          .Case([&](tile::GemmWaitOp wait) {
            pending.unordered.add(pending.multiplying);
            if (wait.getPending() == 0) pending.multiplying.clear();
          })
          .Case([&](tile::RingReleaseOp release) { visit_release(release, pending); })
          .Default([&](Operation*) { visit_accesses(&op, pending); });
    }
  }

  void visit_loop(scf::ForOp loop, Pending& pending) {
    for (bool grew = true; grew;) {
      Pending at_end = pending;
      visit(*loop.getBody(), at_end);
      if (loop->hasAttr(grid_attribute)) {
        llvm::erase_if(at_end.unordered, [](const MemoryAccess& access) { return !is_shared(access.memory); });
      }
      grew = pending.add(at_end);
    }
  }

  void visit_release(tile::RingReleaseOp release, Pending& pending) {
    const auto in_ring = [&](const MemoryAccess& access) {
      auto buffer = access.memory.getDefiningOp<tile::AllocOp>();
      return buffer && buffer.getRing() == release.getRing();
    };
    if (llvm::any_of(pending.storing, in_ring)) {
      TileBuilder(release).make<tile::StoreWaitOp>();
      pending.unordered.add(std::exchange(pending.storing, {}));
    }
    if (llvm::any_of(pending.unfenced, in_ring)) {
      TileBuilder(release).make<tile::FenceOp>();
      pending.unfenced.clear();
    }
    const auto by_lanes = [&](const MemoryAccess& access) {
      return in_ring(access) && !(access.async && isa<tile::GemmOp>(access.op));
    };
    if (llvm::any_of(pending.unordered, by_lanes)) release.setLanesMeet(true);
    llvm::erase_if(pending.unordered, in_ring);
    if (!release.getPrevious()) llvm::erase_if(pending.multiplying, in_ring);
  }

  void visit_accesses(Operation* op, Pending& pending) {
    if (auto copy = dyn_cast<tile::CopyOp>(op); copy && ring_filled_by(copy)) return;
    SmallVector<MemoryAccess> accesses = accesses_in(op);
    llvm::erase_if(accesses, [&](const MemoryAccess& access) { return settled_.lookup(access.memory); });
    for (const MemoryAccess& access : accesses) order(op, access, pending);
    for (const MemoryAccess& access : accesses) {
      if (!access.async || isa<tile::CopyOp>(op)) pending.unordered.add(access);
      if (access.async) (isa<tile::GemmOp>(op) ? pending.multiplying : pending.storing).add(access);
      const auto meets = [&](const MemoryAccess& other) {
        return is_shared(other.memory) && may_overlap(access, other);
      };
      if (access.writes && llvm::any_of(async_, meets)) pending.unfenced.add(access);
    }
  }

  /// Puts before `op` whatever this access of it needs.
  void order(Operation* op, const MemoryAccess& access, Pending& pending) {
    TileBuilder b(op);
    const auto overlaps = [&](const MemoryAccess& earlier) { return may_overlap(earlier, access); };
    if (access.writes && llvm::any_of(pending.storing, overlaps)) {
      b.make<tile::StoreWaitOp>();
      pending.unordered.add(std::exchange(pending.storing, {}));
    }
    const MemoryAccess* earlier = llvm::find_if(pending.unordered, [&](const MemoryAccess& other) {
      return (other.writes || access.writes) && overlaps(other) && !(is_atomic(other) && is_atomic(access)) &&
             !by_one_thread(other, access, launch_.getThreads());
    });
    if (earlier == pending.unordered.end()) {
      earlier = llvm::find_if(pending.unfenced, overlaps);
      if (!access.async || earlier == pending.unfenced.end()) return;
    }
    context_.remark(Remark::Kind::Barrier, op,
                    concat("'", name_of_memory(access.memory), "' is ", access.writes ? "written" : "read", " after '",
                           name_of_memory(earlier->memory), "' was ", earlier->writes ? "written" : "read", " at line ",
                           line_of(earlier->op->getLoc()).line));
    // Fencing at the first barrier after a store spares a second one when TMA or wgmma comes to read it.
    if (!pending.unfenced.empty()) b.make<tile::FenceOp>();
    b.make<tile::BarrierOp>();
    pending.unfenced.clear();
    pending.unordered.clear();
  }

  tile::LaunchOp launch_;
  const PassContext& context_;
  SmallVector<MemoryAccess> async_;
  DenseMap<Value, bool> settled_;  ///< Tensors whose accesses need no order.
};

}  // namespace

void insert_barriers(tile::LaunchOp launch, const PassContext& context) { BarrierInserter(launch, context).run(); }

}  // namespace tw::lowering
