// Turns a recorded op list into the `tile` dialect. Fragments and variables become SSA values.
#pragma once

#include "dsl/ir/op_list.h"

namespace mlir {
class ModuleOp;
}

namespace tw::lowering {

void import_program(const ir::Program& program, mlir::ModuleOp module);

}  // namespace tw::lowering
