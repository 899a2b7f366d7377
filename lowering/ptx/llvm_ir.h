// Thread code as LLVM IR.
#pragma once

#include "lowering/compile.h"

namespace llvm {
class Module;
}

namespace tw::lowering {

/// Adds a kernel for each launch.
void build_llvm(const Lowered& lowered, bool with_line_table, llvm::Module& module);

}  // namespace tw::lowering
