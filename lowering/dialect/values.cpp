#include "lowering/dialect/values.h"

#include "dsl/ir/scalar_ops.h"

namespace tw::lowering {

Type type_for(mlir::MLIRContext* context, DType type) {
  mlir::Builder types(context);
  switch (type) {
    case DType::Bool: return types.getI1Type();
    case DType::I32: return types.getI32Type();
    case DType::I64: return types.getI64Type();
    case DType::F16: return types.getF16Type();
    case DType::BF16: return types.getBF16Type();
    case DType::F32: break;
  }
  return types.getF32Type();
}

DType dtype_of(Value value) {
  const auto shaped = dyn_cast<mlir::ShapedType>(value.getType());
  const Type type = shaped ? shaped.getElementType() : value.getType();
  if (type.isF32()) return DType::F32;
  if (type.isInteger(32)) return DType::I32;
  if (type.isInteger(1)) return DType::Bool;
  if (type.isBF16()) return DType::BF16;
  return type.isF16() ? DType::F16 : DType::I64;
}

int rank_of(Value value) {
  const auto shaped = dyn_cast<mlir::ShapedType>(value.getType());
  return shaped ? static_cast<int>(shaped.getRank()) : 0;
}

Point shape_of(Value value) {
  const ArrayRef<std::int64_t> shape = cast<mlir::ShapedType>(value.getType()).getShape();
  return {static_cast<int>(shape[0]), shape.size() > 1 ? static_cast<int>(shape[1]) : 1};
}

bool is_shared(Value memory_or_view) {
  const auto type = dyn_cast<mlir::MemRefType>(memory_or_view.getType());
  return type && type.getMemorySpace();
}

bool has_layout(Value fragment) { return cast<mlir::RankedTensorType>(fragment.getType()).getEncoding() != nullptr; }

Distribution layout_of(Value fragment) {
  const auto text =
      llvm::dyn_cast_if_present<mlir::StringAttr>(cast<mlir::RankedTensorType>(fragment.getType()).getEncoding());
  if (auto layout = text ? Distribution::parse(text.getValue()) : std::nullopt) return *std::move(layout);
  fail(Error::Kind::Internal, fragment.getLoc(), "a fragment has no layout");
}

void set_layout(Value fragment, const Distribution& layout) {
  auto type = cast<mlir::RankedTensorType>(fragment.getType());
  fragment.setType(type.cloneWithEncoding(mlir::StringAttr::get(type.getContext(), layout.text())));
}

Arrangement layout_of(tile::AllocOp buffer) {
  const auto text = buffer.getLayout();
  if (auto layout = text ? Arrangement::parse(*text) : std::nullopt) return *std::move(layout);
  fail(Error::Kind::Internal, buffer.getLoc(), "a shared buffer has no layout");
}

Use use_of(tile::MapOp map, int input) {
  const ArrayRef<int> numbers = map.getUses().drop_front(std::size_t{4} * input);
  return {{numbers[0], numbers[1]}, {numbers[2], numbers[3]}};
}

tile::RingOp ring_filled_by(tile::CopyOp copy) {
  tile::AllocOp buffer = buffer_of(copy.getDestination());
  return buffer && buffer.getRing() ? buffer.getRing().getDefiningOp<tile::RingOp>() : nullptr;
}

std::optional<int> constant_of(Value value) {
  auto constant = value.getDefiningOp<tile::ConstantOp>();
  if (!constant || !value.getType().isInteger()) return std::nullopt;
  return static_cast<int>(constant.getValue().convertToDouble());
}

code::SourceLine line_of(mlir::Location location) {
  const auto place = dyn_cast<mlir::FileLineColLoc>(location);
  return place ? code::SourceLine{place.getFilename().str(), static_cast<int>(place.getLine())} : code::SourceLine{};
}

void fail(Error::Kind kind, mlir::Location location, const std::string& message) {
  const code::SourceLine where = line_of(location);
  throw Error(kind, message, {where.file.c_str(), where.line});
}

Value TileBuilder::constant(Type type, double value) { return make<tile::ConstantOp>(type, getF64FloatAttr(value)); }

Value TileBuilder::compute(ScalarOp op, ValueRange inputs) {
  using enum ScalarOp;
  const Type type = op >= Equal && op <= LessEqual ? getI1Type() : inputs.back().getType();
  SmallVector<std::int64_t> known;
  for (const Value input : inputs) {
    if (const auto value = constant_of(input)) known.push_back(*value);
  }
  if (const auto folded = known.size() == inputs.size() ? ir::fold_integers(op, known) : std::nullopt) {
    return constant(type, static_cast<std::int32_t>(*folded));
  }
  const std::optional<int> right = constant_of(inputs.back());
  if (((op == Add || op == Sub) && right == 0) || ((op == Mul || op == Div) && right == 1)) return inputs[0];
  if ((op == Add && constant_of(inputs[0]) == 0) || (op == Mul && constant_of(inputs[0]) == 1)) return inputs[1];
  if (op == Rem && right == 1) return integer(0);
  if (op == Add && constant_of(inputs[0])) return compute(Add, {inputs[1], inputs[0]});
  if (auto sum = inputs[0].getDefiningOp<tile::ComputeOp>();
      op == Add && right && sum && sum.getKind() == Add && constant_of(sum.getInputs()[1])) {
    return compute(Add, {sum.getInputs()[0], compute(Add, {sum.getInputs()[1], inputs[1]})});
  }
  return make<tile::ComputeOp>(type, op, inputs);
}

mlir::RankedTensorType TileBuilder::fragment_type(Point shape, int rank, Type element) {
  return mlir::RankedTensorType::get(SmallVector<std::int64_t>(shape.begin(), shape.begin() + rank), element);
}

tile::AllocOp TileBuilder::alloc_like(Value tile, llvm::StringRef name) {
  const auto like = cast<mlir::ShapedType>(tile.getType());
  const auto type =
      mlir::MemRefType::get(like.getShape(), like.getElementType(), mlir::AffineMap(), getI64IntegerAttr(3));
  return make<tile::AllocOp>(type, Value(), name, nullptr);
}

Value TileBuilder::view(Value buffer, Point offsets, Point sizes) {
  const int rank = rank_of(buffer);
  Values bounds;
  for (int axis = 0; axis < rank; ++axis) bounds.push_back(integer(offsets[axis]));
  const Type type =
      cast<mlir::ShapedType>(buffer.getType()).clone(SmallVector<std::int64_t>(sizes.begin(), sizes.begin() + rank));
  return make<tile::ViewOp>(type, buffer, bounds, ArrayRef(sizes).take_front(rank), ArrayRef<int>(),
                            llvm::APFloat(0.0));
}

Value TileBuilder::load(Value view) {
  const auto type = cast<mlir::ShapedType>(view.getType());
  return make<tile::LoadOp>(mlir::RankedTensorType::get(type.getShape(), type.getElementType()), view);
}

tile::MapOp TileBuilder::map(Type result, ValueRange inputs, ArrayRef<Use> uses,
                             llvm::function_ref<Value(ValueRange)> body) {
  SmallVector<int> numbers;
  for (const Use& use : uses) numbers.append({use.axes[0], use.axes[1], use.offsets[0], use.offsets[1]});
  auto op = make<tile::MapOp>(result, inputs, numbers, nullptr);
  const InsertionGuard guard(*this);
  Block* block = createBlock(&op.getRegion(), {}, {getI32Type(), getI32Type()}, {location, location});
  for (const Value input : inputs)
    block->addArgument(cast<mlir::ShapedType>(input.getType()).getElementType(), location);
  make<tile::YieldOp>(body(block->getArguments()));
  return op;
}

tile::MapOp TileBuilder::rearrange(Type result, Value input, Use use) {
  return map(result, input, use, [](ValueRange arguments) { return arguments[2]; });
}

}  // namespace tw::lowering
