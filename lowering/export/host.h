// Turns the module's top level into a launch plan.
#pragma once

#include "lowering/dialect/tiles.h"
#include "lowering/launch_plan.h"

namespace tw::lowering {

class HostExporter {
 public:
  /// Takes the tensors and checks. The launches are for `export_kernel`.
  HostExporter(mlir::ModuleOp module, plan::Plan& plan);

  plan::TermId term(Value value);

 private:
  plan::Plan& plan_;
  DenseMap<Value, plan::TermId> terms_;
};

}  // namespace tw::lowering
