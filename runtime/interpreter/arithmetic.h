// The meaning of each scalar operation. A double holds any device value exactly, so it carries them all.
#pragma once

#include <array>

#include "dsl/ir/op_list.h"

namespace tw::runtime::tiles {

/// `value` as `type` holds it: floats round to nearest even, and integers wrap.
double narrow(DType type, double value);

/// The result, of type `type`. Operands that `op` does not take are ignored.
double evaluate(ir::ScalarOp op, DType type, const std::array<double, 3>& operands);

}  // namespace tw::runtime::tiles
