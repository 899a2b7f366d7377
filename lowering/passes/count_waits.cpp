// The hardware cannot wait for a token, only until at most so many commits are pending. That number is the fewest
// commits that can lie between the token's own and the wait, on any path:
//
//   %a = commit;  %b = commit;  wait %a      ->      wait %a {pending = 1}
//
// Too low a number only waits for more, so a commit that might not run, or not in every warp, is not counted.
#include "lowering/passes/passes.h"

namespace tw::lowering {
namespace {

class Counter {
 public:
  static constexpr int no_work = std::numeric_limits<int>::max() / 2;

  /// From the token's commit to just before `point`.
  int commits_since(Value token, Operation* point) {
    int count = commits_before_definition(token);
    for (Operation* op = point;; op = op->getParentOp()) {
      for (Operation* earlier = op->getPrevNode(); earlier != nullptr && earlier != token.getDefiningOp();
           earlier = earlier->getPrevNode()) {
        auto commit = dyn_cast<tile::CommitOp>(earlier);
        if (!commit || commit.getType() != token.getType()) continue;
        if (commit.getEachWarp() || commit.getType().getQueue() != Queue::Stores) ++count;
      }
      if (op->getBlock() == token.getParentBlock()) return std::min(count, no_work);
    }
  }

 private:
  /// For a token that a loop or branch passes on.
  int commits_before_definition(Value token) {
    if (token.getDefiningOp<tile::CommitOp>()) return 0;
    if (token.getDefiningOp<tile::DoneOp>()) return no_work;
    // A path that comes round to the same token only adds commits.
    if (const auto [entry, is_new] = known_.try_emplace(token, no_work); !is_new) return entry->second;
    const auto argument = dyn_cast<mlir::BlockArgument>(token);
    Operation* control = argument ? argument.getOwner()->getParentOp() : token.getDefiningOp();
    if (!isa<scf::ForOp, scf::IfOp>(control)) fail_unknown(control);
    const unsigned place = argument ? argument.getArgNumber() - 1 : cast<mlir::OpResult>(token).getResultNumber();
    int fewest = no_work;
    for (mlir::Region& region : control->getRegions()) {
      Operation* yield = region.front().getTerminator();
      if (fewest > 0) fewest = std::min(fewest, commits_since(yield->getOperand(place), yield));
    }
    if (auto loop = dyn_cast<scf::ForOp>(control); loop && fewest > 0) {
      fewest = std::min(fewest, commits_since(loop.getInitArgs()[place], loop));
    }
    return known_[token] = fewest;
  }

  DenseMap<Value, int> known_;
};

}  // namespace

void count_waits(tile::LaunchOp launch, const PassContext&) {
  launch.walk([](tile::WaitOp wait) {
    const int count = Counter().commits_since(wait.getToken(), wait);
    wait.setPending(count == Counter::no_work ? 0 : count);
  });
}

}  // namespace tw::lowering
