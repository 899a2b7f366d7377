#include "lowering/to_threads/emitter.h"

#include <bit>

#include "lowering/dialect/alu_ops.h"

namespace tw::lowering {

using enum AluOp;

Emitter::Emitter(thread::KernelOp kernel)
    : TileBuilder(OpBuilder::atBlockEnd(kernel.getBody()), kernel.getLoc()), entry_(kernel.getBody()) {}

Value Emitter::bits(Type type, std::uint64_t pattern) {
  if (!type.isInteger(64)) pattern &= type.isInteger(1) ? 1U : 0xffffffffU;
  Value& constant = constants_[{type, pattern}];
  if (!constant) {
    OpBuilder at_entry = OpBuilder::atBlockBegin(entry_);
    constant = thread::ConstantOp::create(at_entry, getUnknownLoc(), type, pattern);
  }
  return constant;
}

Value Emitter::parameter(Type type, Value host, int axis) {
  Value& parameter = parameters_[{host, axis}];
  if (!parameter) {
    OpBuilder at_entry = OpBuilder::atBlockBegin(entry_);
    parameter = thread::ParameterOp::create(at_entry, getUnknownLoc(), type, host, axis);
  }
  return parameter;
}

Value Emitter::alu(AluOp op, ArrayRef<Value> inputs) {
  return alu(op, info_of(op).compares() ? getI1Type() : inputs.back().getType(), inputs);
}

Value Emitter::alu(AluOp op, Type type, ArrayRef<Value> inputs) {
  if (const mlir::OpFoldResult folded = thread::AluOp::simplest(op, type, inputs)) {
    const auto constant = dyn_cast<mlir::Attribute>(folded);
    return constant ? bits(type, cast<mlir::IntegerAttr>(constant).getInt()) : cast<Value>(folded);
  }
  if (const Value cheaper = inputs.size() == 2 ? rewritten(op, inputs[0], inputs[1]) : Value()) return cheaper;
  const Key key = {static_cast<int>(op), type, inputs[0], inputs.size() > 1 ? inputs[1] : Value(),
                   inputs.size() > 2 ? inputs[2] : Value()};
  const auto [entry, is_new] = computed_.try_emplace(key);
  if (is_new) {
    entry->second = make<thread::AluOp>(type, op, inputs);
    history_.push_back(key);
  }
  return entry->second;
}

/// What takes new ops, and so is no fold. Constants move right and outward, where the elements of a row can share the
/// rest of the sum.
Value Emitter::rewritten(AluOp op, Value a, Value b) {
  const std::optional<std::int64_t> constant = known_integer(b);
  if (!constant && known_integer(a) && info_of(op).trait == AluInfo::Trait::Commutes) return alu(op, {b, a});
  if (auto sum = op == Add ? made_by(constant ? a : b, Add) : nullptr; sum && known_integer(sum.getInputs()[1])) {
    const Value rest = sum.getInputs()[0], added = sum.getInputs()[1];
    return constant ? alu(Add, {rest, alu(Add, {added, b})}) : alu(Add, {alu(Add, {a, rest}), added});
  }
  if (!constant || *constant < 1 || !std::has_single_bit<std::uint64_t>(*constant)) return {};
  if (op == DivUnsigned) return alu(ShiftRightUnsigned, {a, i32(std::countr_zero<std::uint64_t>(*constant))});
  return op == RemUnsigned ? alu(And, {a, bits(a.getType(), *constant - 1)}) : Value();
}

Values Emitter::pinned(ValueRange values) {
  return values.empty() ? Values() : Values(make<thread::PinOp>(values.getTypes(), values).getResults());
}

void Emitter::signal(code::SignalKind kind, Value predicate) {
  make<thread::SignalOp>(kind, predicate ? predicate : truth(true));
}

void Emitter::fill(Block* block, llvm::function_ref<Values()> body) {
  const InsertionGuard guard(*this);
  const mlir::Location outer = location;
  const std::size_t remembered = history_.size();
  block->clear();
  setInsertionPointToEnd(block);
  make<scf::YieldOp>(body());
  for (; history_.size() > remembered; history_.pop_back()) computed_.erase(history_.back());
  location = outer;
}

void Emitter::branch(Value condition, llvm::function_ref<void()> then, llvm::function_ref<void()> otherwise) {
  if (const auto decided = known_integer(condition)) {
    if (const auto taken = *decided != 0 ? then : otherwise) taken();
    return;
  }
  auto op = make<scf::IfOp>(condition, static_cast<bool>(otherwise));
  fill(op.thenBlock(), [&] { return then(), Values(); });
  if (otherwise) fill(op.elseBlock(), [&] { return otherwise(), Values(); });
}

void Emitter::repeat(int end, int step, llvm::function_ref<void(Value)> body) {
  if (end <= step) {
    body(i32(0));
    return;
  }
  auto loop = make<scf::ForOp>(i32(0), i32(end), i32(step));
  fill(loop.getBody(), [&] { return body(loop.getInductionVar()), Values(); });
}

}  // namespace tw::lowering
