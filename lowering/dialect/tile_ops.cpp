// The `tile` dialect's verifiers.
#include "lowering/dialect/keywords.h"
#include "lowering/dialect/values.h"

namespace tw::tile {
namespace {

using namespace lowering;

constexpr llvm::StringLiteral argument_names = "extent scalar multiprocessors";
constexpr llvm::StringLiteral access_names = "in out inout";
constexpr llvm::StringLiteral combine_names = "sum max min";
constexpr llvm::StringLiteral compute_names =
    "add sub mul div rem min max and or xor shift_left shift_right equal not_equal less less_equal select cast neg abs "
    "bit_width floor exp exp2 log log2 sqrt rsqrt sigmoid tanh erf sin cos";

mlir::ShapedType shaped(Value value) { return cast<mlir::ShapedType>(value.getType()); }

bool same_tile(Value a, Value b) {
  return shaped(a).getShape() == shaped(b).getShape() && shaped(a).getElementType() == shaped(b).getElementType();
}

bool is_view(Value value) { return value.getDefiningOp<ViewOp>() != nullptr; }

bool is_element(Value memory, ValueRange indices, Value element) {
  return shaped(memory).getRank() == std::ssize(indices) && shaped(memory).getElementType() == element.getType();
}

}  // namespace

mlir::LogicalResult ComputeOp::verify() {
  const ScalarOp kind = getKind();
  const bool selects = kind == ScalarOp::Select;
  const std::size_t arity = selects ? 3 : (kind < ScalarOp::Select ? 2 : 1);
  if (getInputs().size() != arity) return emitOpError("takes ") << arity << " operands";
  const Type working = getInputs().back().getType();
  if (selects && !getInputs()[0].getType().isInteger(1)) return emitOpError("selects by a boolean");
  if (arity > 1 && getInputs()[arity - 2].getType() != working) return emitOpError("has operands of different types");
  const bool compares = kind >= ScalarOp::Equal && kind <= ScalarOp::LessEqual;
  return expect(*this, kind == ScalarOp::Cast || (compares ? getType().isInteger(1) : getType() == working),
                "has a result of the wrong type");
}

mlir::LogicalResult TensorOp::verify() {
  return expect(*this, std::ssize(getExtents()) == getType().getRank(), "needs an extent for each axis");
}

mlir::LogicalResult LaunchOp::verify() {
  const unsigned indices = getMain().getNumArguments();
  if (indices != 0 && indices != getGrid().size()) return emitOpError("needs an index for each axis of its grid");
  return expect(*this, getThreads() > 0 && getThreads() % 32 == 0 && getThreads() + getProducerThreads() <= 1024,
                "needs whole warps, and at most 1024 threads");
}

mlir::LogicalResult AllocOp::verify() {
  if (!is_shared(getResult())) return emitOpError("must be in memory space 3");
  return expect(*this, !getLayout() || Arrangement::parse(*getLayout()), "has a malformed layout");
}

mlir::Value ViewOp::limit(int axis) {
  const auto* found = llvm::find(getLimited(), axis);
  return found == getLimited().end() ? Value() : getBounds()[getSizes().size() + (found - getLimited().begin())];
}

mlir::LogicalResult ViewOp::verify() {
  if (!llvm::isa_and_present<TensorOp, AllocOp>(getMemory().getDefiningOp())) {
    return emitOpError("must be of a tensor or a shared buffer");
  }
  if (std::ssize(getSizes()) != shaped(getMemory()).getRank() ||
      getBounds().size() != getSizes().size() + getLimited().size()) {
    return emitOpError("needs an offset and a size for each axis, and an end for each limited one");
  }
  const auto elements = std::accumulate(getSizes().begin(), getSizes().end(), std::int64_t{1}, std::multiplies());
  return expect(*this, elements == getType().getNumElements(), "has a tile and a box of different sizes");
}

mlir::LogicalResult LoadOp::verify() {
  return expect(*this, is_view(getView()) && same_tile(getView(), getResult()), "needs a view like its result");
}

mlir::LogicalResult StoreOp::verify() {
  return expect(*this, is_view(getView()) && same_tile(getView(), getValue()), "needs a view like its value");
}

mlir::LogicalResult CopyOp::verify() {
  if (is_shared(getSource()) == is_shared(getDestination())) return emitOpError("needs a tensor and a shared buffer");
  return expect(*this, is_view(getSource()) && is_view(getDestination()) && same_tile(getSource(), getDestination()),
                "needs two views of one shape and type");
}

mlir::LogicalResult ReadOp::verify() {
  return expect(*this, is_element(getMemory(), getIndices(), getResult()), "does not match its memory");
}

mlir::LogicalResult WriteOp::verify() {
  return expect(*this, is_element(getMemory(), getIndices(), getValue()), "does not match its memory");
}

mlir::LogicalResult MapOp::verify() {
  const std::size_t inputs = getInputs().size();
  if (getUses().size() != 4 * inputs || getBody()->getNumArguments() != 2 + inputs) {
    return emitOpError("needs two coordinates, and an argument and four numbers for each input");
  }
  const Point shape = shape_of(getResult());
  for (std::size_t i = 0; i < inputs; ++i) {
    const Value input = getInputs()[i];
    const Use use = use_of(*this, static_cast<int>(i));
    for (int axis = 0; axis < rank_of(input); ++axis) {
      const int followed = use.axes[axis];
      if (followed < 0 || followed >= rank_of(getResult()) ||
          use.offsets[axis] + shape[followed] > shape_of(input)[axis]) {
        return emitOpError("reads outside input ") << i;
      }
    }
    if (has_layout(input) && has_layout(getResult()) &&
        !layout_of(input).registers_for(layout_of(getResult()), shape, use)) {
      return emitOpError("needs elements of input ") << i << " that other threads hold";
    }
  }
  auto yield = getBody()->empty() ? nullptr : dyn_cast<YieldOp>(getBody()->back());
  return expect(*this, yield && yield.getValue().getType() == getType().getElementType(), "must yield its element");
}

mlir::LogicalResult ReduceOp::verify() {
  const int rank = rank_of(getSource());
  return expect(*this, getAxis() >= 0 && getAxis() < rank && rank_of(getResult()) >= rank - 1, "folds one axis");
}

mlir::LogicalResult ScanOp::verify() {
  return expect(*this, getAxis() >= 0 && getAxis() < rank_of(getSource()) && same_tile(getSource(), getResult()),
                "keeps its source's shape, and runs along one of its axes");
}

mlir::LogicalResult GemmOp::verify() {
  const Point a = shape_of(getA());
  const Point b = shape_of(getB());
  if (a[1] != b[0] || shape_of(getResult()) != Point{a[0], b[1]}) return emitOpError("has shapes that do not agree");
  if (a[0] % 16 != 0 || a[1] % 16 != 0 || b[1] % 8 != 0) return emitOpError("needs multiples of 16x8x16");
  return expect(*this, !getAccumulator() || getAccumulator().getType() == getType(),
                "needs an accumulator like its result");
}

mlir::LogicalResult GemmWaitOp::verify() {
  return expect(*this, llvm::equal(getOperandTypes(), getResultTypes()), "must give back what it takes");
}

}  // namespace tw::tile

#include "lowering/dialect/tile-dialect-defs.inc"
#define GET_OP_CLASSES
#include "lowering/dialect/tile-op-defs.inc"

void tw::tile::TileDialect::initialize() {
#define GET_OP_LIST
  addOperations<
#include "lowering/dialect/tile-op-defs.inc"
      >();
}
