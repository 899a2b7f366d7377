#include "lowering/export/host.h"

#include "lowering/analysis/views.h"

namespace tw::lowering {

HostExporter::HostExporter(mlir::ModuleOp module, plan::Plan& plan) : plan_(plan) {
  for (tile::RequireOp check : module.getOps<tile::RequireOp>()) {
    plan.checks.push_back({term(check.getCondition()), check.getMessage().str()});
  }
  Facts facts;
  for (tile::TensorOp op : module.getOps<tile::TensorOp>()) {
    plan::Tensor tensor{op.getName().str(), dtype_of(op), op.getKind(), op.getWorkspace(), {}, alignment_of(op, facts)};
    for (const Value extent : op.getExtents()) tensor.extents.push_back(term(extent));
    plan.tensors.push_back(std::move(tensor));
  }
}

plan::TermId HostExporter::term(Value value) {
  using Kind = plan::Term::Kind;
  if (const auto found = terms_.find(value); found != terms_.end()) return found->second;
  if (!value.getType().isInteger()) {
    fail(Error::Kind::BadInput, value.getLoc(),
         "grids, workspace extents and tw::require are computed from integers alone");
  }
  plan::Term result;
  if (const auto constant = constant_of(value)) {
    result.value = *constant;
  } else if (auto argument = value.getDefiningOp<tile::ArgumentOp>()) {
    const ir::Argument::Kind kind = argument.getKind();
    result.kind = kind == ir::Argument::Kind::Extent
                      ? Kind::Extent
                      : (kind == ir::Argument::Kind::Scalar ? Kind::Scalar : Kind::Multiprocessors);
    if (result.kind != Kind::Multiprocessors) result.name = argument.getName();
  } else {
    auto compute = value.getDefiningOp<tile::ComputeOp>();
    result.kind = Kind::Compute;
    result.op = compute.getKind();
    for (const Value input : compute.getInputs()) result.operands.push_back(term(input));
  }
  plan_.terms.push_back(std::move(result));
  return terms_[value] = static_cast<plan::TermId>(plan_.terms.size()) - 1;
}

}  // namespace tw::lowering
