#include "lowering/dialect/control.h"

namespace tw::lowering {
namespace {

Operation* rebuilt(Operation* control, const llvm::BitVector& dead, ValueRange added) {
  mlir::OperationState state(control->getLoc(), control->getName());
  state.addAttributes(control->getAttrs());
  auto loop = dyn_cast<scf::ForOp>(control);
  state.addOperands(control->getOperands().take_front(loop ? 3 : 1));
  for (const mlir::OpResult result : control->getResults()) {
    if (dead[result.getResultNumber()]) continue;
    state.addTypes(result.getType());
    if (loop) state.addOperands(loop.getInitArgs()[result.getResultNumber()]);
  }
  state.addTypes(added.getTypes());
  if (loop) state.addOperands(added);
  for (mlir::Region& region : control->getRegions()) state.addRegion()->takeBody(region);
  Operation* replacement = OpBuilder(control).create(state);
  unsigned next = 0;
  for (mlir::OpResult result : control->getResults()) {
    dead[result.getResultNumber()] ? result.dropAllUses() : result.replaceAllUsesWith(replacement->getResult(next++));
  }
  control->erase();
  return replacement;
}

}  // namespace

void drop_results(Operation* control, const llvm::BitVector& dead) {
  for (mlir::Region& region : control->getRegions()) {
    region.front().getTerminator()->eraseOperands(dead);
    region.front().eraseArguments([&, live = region.getArguments().vec()](mlir::BlockArgument argument) {
      const auto position = llvm::find(live, argument) - live.begin();
      return position > 0 && dead[position - 1];
    });
  }
  rebuilt(control, dead, {});
}

Operation* add_result(Operation* control, Value initial) {
  if (auto loop = dyn_cast<scf::ForOp>(control)) loop.getBody()->addArgument(initial.getType(), loop.getLoc());
  for (mlir::Region& region : control->getRegions()) {
    OpBuilder b(control);
    if (region.empty()) scf::IfOp::ensureTerminator(region, b, control->getLoc());
  }
  return rebuilt(control, llvm::BitVector(control->getNumResults()), initial);
}

}  // namespace tw::lowering
