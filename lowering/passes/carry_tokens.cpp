// Earlier passes write `tile.latest` for "whatever was committed last". This one finds that commit's token, and has
// loops and branches carry it as they would any value:
//
//   for { %before = latest;  gemm;  commit;      ->      for (%before = done) { gemm;  %t = commit;
//         wait %before }                                       wait %before;  yield %t }
#include "lowering/analysis/slice.h"
#include "lowering/dialect/control.h"
#include "lowering/passes/passes.h"

namespace tw::lowering {
namespace {

/// `latest` is the token at the block's start. Returns that at its end.
Value carry(Block& block, Value latest) {
  const auto is_ours = [type = latest.getType()](Operation* op) { return op->getResult(0).getType() == type; };
  for (Operation* op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (isa<tile::CommitOp>(op) && is_ours(op)) latest = op->getResult(0);
    if (isa<tile::LatestOp>(op) && is_ours(op)) {
      op->getResult(0).replaceAllUsesWith(latest);
      op->erase();
    } else if (isa<scf::ForOp, scf::IfOp>(op)) {
      const bool commits = llvm::any_of(all_of_kind<tile::CommitOp>(op), is_ours);
      if (commits) op = add_result(op, latest);
      for (mlir::Region& region : op->getRegions()) {
        if (region.empty()) continue;
        const Value last =
            carry(region.front(), commits && isa<scf::ForOp>(op) ? region.getArguments().back() : latest);
        Operation* yield = region.front().getTerminator();
        if (commits) yield->insertOperands(yield->getNumOperands(), last);
      }
      if (commits) latest = op->getResults().back();
    }
  }
  return latest;
}

}  // namespace

void carry_tokens(tile::LaunchOp launch, const PassContext&) {
  for (tile::RoleOp role : launch.getBody()->getOps<tile::RoleOp>()) {
    llvm::SetVector<Type> queues;
    role.walk([&](tile::LatestOp latest) { queues.insert(latest.getType()); });
    TileBuilder b(OpBuilder::atBlockBegin(role.getBody()), role.getLoc());
    for (const Type queue : queues) carry(*role.getBody(), b.make<tile::DoneOp>(queue));
    if (!queues.empty()) erase_dead_code(role.getRegion());
  }
}

}  // namespace tw::lowering
