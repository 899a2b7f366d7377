// The `tile` and `thread` dialects, with the parts of MLIR that the passes use. This is the precompiled header.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/TypeSwitch.h>
#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/IRMapping.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

#include "dsl/base/text.h"
#include "dsl/ir/op_list.h"
#include "lowering/dialect/enums.h"
#include "lowering/layout/arrangement.h"
#include "lowering/target/atoms.h"
#include "lowering/thread_code.h"

// clang-format off
#include "lowering/dialect/tile-dialect-decls.inc"
#include "lowering/dialect/thread-dialect-decls.inc"
#define GET_ATTRDEF_CLASSES
#include "lowering/dialect/tile-attrdef-decls.inc"
#define GET_ATTRDEF_CLASSES
#include "lowering/dialect/thread-attrdef-decls.inc"
#define GET_TYPEDEF_CLASSES
#include "lowering/dialect/tile-typedef-decls.inc"
#define GET_OP_CLASSES
#include "lowering/dialect/tile-op-decls.inc"
#define GET_OP_CLASSES
#include "lowering/dialect/thread-op-decls.inc"
// clang-format on

namespace tw::lowering {

namespace scf = mlir::scf;
using detail::ScalarOp;
using llvm::ArrayRef;
using llvm::cast;
using llvm::DenseMap;
using llvm::DenseSet;
using llvm::dyn_cast;
using llvm::isa;
using llvm::SmallVector;
using mlir::Block;
using mlir::OpBuilder;
using mlir::Operation;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;
using Values = SmallVector<Value>;

}  // namespace tw::lowering
