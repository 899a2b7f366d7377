// The `thread` dialect's verifiers. An error in LLVM's back end ends the process, so these come before it.
#include "lowering/dialect/keywords.h"

namespace tw::thread {
namespace {

constexpr llvm::StringLiteral alu_names =
    "add sub mul div rem div_unsigned rem_unsigned min max and or xor shift_left shift_right shift_right_unsigned "
    "equal "
    "not_equal less less_equal less_unsigned select fma neg abs count_leading_zeros floor exp2 log2 reciprocal sqrt "
    "rsqrt sin cos convert bitcast pack_bf16 pack_f16 low_f16 high_f16 join";
constexpr llvm::StringLiteral special_names = "thread_index block_index block_count shared_base";
constexpr llvm::StringLiteral shuffle_names = "butterfly index";
constexpr llvm::StringLiteral signal_names =
    "wgmma_fence wgmma_commit warp_sync cluster_sync proxy_fence mbarrier_init_fence async_copy_wait bulk_commit "
    "wait_for_previous launch_next";

std::size_t arity_of(code::AluOp kind) {
  using enum code::AluOp;
  if (kind == Select || kind == Fma) return 3;
  return kind < Select || kind == PackBf16 || kind == PackF16 || kind == Join ? 2 : 1;
}

mlir::LogicalResult verify_width(mlir::Operation* op, int bytes, std::size_t words) {
  return expect(op, (bytes == 2 || bytes == 4 || bytes == 8 || bytes == 16) && words == (bytes + 3) / 4,
                "moves 2, 4, 8 or 16 bytes, in as many words");
}

mlir::LogicalResult verify_matrices(mlir::Operation* op, std::size_t words) {
  return expect(op, words == 1 || words == 2 || words == 4, "moves 1, 2 or 4 matrices");
}

mlir::LogicalResult verify_box(mlir::Operation* op, llvm::ArrayRef<int> box, std::size_t coordinates) {
  return expect(op,
                !box.empty() && box.size() <= 5 && box.size() == coordinates &&
                    llvm::all_of(box, [](int size) { return size >= 1 && size <= 256; }),
                "needs a coordinate and a size of 1 to 256 for each of 1 to 5 axes");
}

}  // namespace

mlir::LogicalResult AluOp::verify() {
  const std::size_t arity = arity_of(getKind());
  if (getInputs().size() != arity) return emitOpError("takes ") << arity << " operands";
  return expect(*this, arity == 1 || getInputs()[arity - 2].getType() == getInputs().back().getType(),
                "has operands of different types");
}

mlir::LogicalResult PinOp::verify() {
  return expect(*this, llvm::equal(getOperandTypes(), getResultTypes()), "must give back what it takes");
}

mlir::LogicalResult LoadOp::verify() { return verify_width(*this, getBytes(), getWords().size()); }
mlir::LogicalResult StoreOp::verify() { return verify_width(*this, getBytes(), getWords().size()); }
mlir::LogicalResult LoadMatrixOp::verify() { return verify_matrices(*this, getWords().size()); }
mlir::LogicalResult StoreMatrixOp::verify() { return verify_matrices(*this, getWords().size()); }
mlir::LogicalResult TensorLoadOp::verify() { return verify_box(*this, getBox(), getCoordinates().size()); }
mlir::LogicalResult TensorStoreOp::verify() { return verify_box(*this, getBox(), getCoordinates().size()); }

mlir::LogicalResult MmaOp::verify() {
  return expect(*this, getInputs().size() == 10 && getD().size() == 4, "takes 10 registers and gives 4");
}

mlir::LogicalResult WgmmaOp::verify() {
  const std::size_t floats = getD().size();
  if (floats == 0 || floats % 4 != 0 || floats > 128) return emitOpError("needs N to be a multiple of 8 up to 256");
  if (!getC().empty() && getC().size() != floats) return emitOpError("needs as many registers in c as in d");
  return expect(*this, getA().size() == 1 || (getA().size() == 4 && !getTransposeA()),
                "takes a as a descriptor, or as 4 words that are not transposed");
}

mlir::LogicalResult SetRegistersOp::verify() {
  return expect(*this, getCount() >= 24 && getCount() <= 256 && getCount() % 8 == 0,
                "takes a multiple of 8 from 24 to 256");
}

}  // namespace tw::thread

#include "lowering/dialect/thread-dialect-defs.inc"
#define GET_OP_CLASSES
#include "lowering/dialect/thread-op-defs.inc"

void tw::thread::ThreadDialect::initialize() {
#define GET_OP_LIST
  addOperations<
#include "lowering/dialect/thread-op-defs.inc"
      >();
}
