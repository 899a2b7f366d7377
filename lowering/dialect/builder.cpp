#include "lowering/dialect/builder.h"

#include "dsl/ir/scalar_ops.h"

namespace tw::lowering {

Value TileBuilder::constant(Type type, double value) {
  return make<tile::ConstantOp>(type, number_attribute(type, value));
}

Value TileBuilder::compute(ScalarOp op, ValueRange inputs) {
  using enum ScalarOp;
  if (op == Add && constant_of(inputs[0]) && !constant_of(inputs[1])) return compute(Add, {inputs[1], inputs[0]});
  if (auto sum = inputs[0].getDefiningOp<tile::ComputeOp>();
      op == Add && constant_of(inputs[1]) && sum && sum.getKind() == Add && constant_of(sum.getInputs()[1])) {
    return compute(Add, {sum.getInputs()[0], compute(Add, {sum.getInputs()[1], inputs[1]})});
  }
  const bool compares = ir::info_of(op).gives == ir::ScalarOpInfo::Gives::Boolean;
  return createOrFold<tile::ComputeOp>(location, compares ? getI1Type() : inputs.back().getType(), op, inputs);
}

void TileBuilder::only_if(Value condition, llvm::function_ref<void()> body) {
  if (constant_of(condition) == 1) return body();
  auto branch = make<scf::IfOp>(condition);
  const InsertionGuard guard(*this);
  setInsertionPoint(branch.thenYield());
  body();
}

mlir::MemRefType TileBuilder::buffer_type(ArrayRef<std::int64_t> shape, Type element) {
  return mlir::MemRefType::get(shape, element, mlir::AffineMap(), getAttr<tile::SpaceAttr>(MemorySpace::Shared));
}

mlir::RankedTensorType TileBuilder::fragment_type(Point shape, int rank, Type element) {
  return mlir::RankedTensorType::get(SmallVector<std::int64_t>(shape.begin(), shape.begin() + rank), element);
}

tile::AllocOp TileBuilder::alloc_like(Value tile, llvm::StringRef name) {
  const auto like = cast<mlir::ShapedType>(tile.getType());
  return make<tile::AllocOp>(buffer_type(like.getShape(), like.getElementType()), Value(), name, nullptr);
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
