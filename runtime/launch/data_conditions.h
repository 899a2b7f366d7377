// Tests a program's conditions on its data (`tw::require_each`) for a call whose tensors are in host memory.
#pragma once

#include "dsl/ir/op_list.h"
#include "runtime/call/bound_plan.h"
#include "tilewright/launcher.h"

namespace tw::runtime {

class DataConditions {
 public:
  DataConditions(const Kernel& kernel, Variant variant, ir::Program program);

  /// `bound` is the call, bound to `plan`. Throws `Error` of kind `BadInput`.
  void require(std::span<const std::int64_t> extents, const Call& call, const plan::Plan& plan,
               const BoundPlan& bound) const;

 private:
  std::vector<ExtentInfo> extents_;
  std::vector<ScalarInfo> scalars_;
  Variant variant_;
  ir::Program program_;
};

}  // namespace tw::runtime
