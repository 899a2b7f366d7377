// Changes what an `scf.for` or `scf.if` carries. MLIR fixes an op's results, so each function replaces the op.
#pragma once

#include "lowering/dialect/values.h"

namespace tw::lowering {

/// The users of these results must be gone already.
void drop_results(Operation* control, const llvm::BitVector& dead);

/// With one more result, which starts as `initial` in a loop. The caller makes each region yield it.
Operation* add_result(Operation* control, Value initial);

}  // namespace tw::lowering
