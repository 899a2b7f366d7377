#include "lowering/to_threads/emitter.h"

#include <bit>

namespace tw::lowering {
namespace {

using enum AluOp;

bool commutes(AluOp op) { return op == Add || op == Mul || op == And || op == Or || op == Xor; }

std::optional<std::int64_t> evaluate(AluOp op, std::int64_t a, std::int64_t b) {
  const auto left = static_cast<std::uint64_t>(a);
  const auto right = static_cast<std::uint64_t>(b);
  const auto word = static_cast<std::uint32_t>(a);
  switch (op) {
    case Add: return left + right;
    case Sub: return left - right;
    case Mul: return left * right;
    case DivUnsigned: return b > 0 ? std::optional(word / b) : std::nullopt;
    case RemUnsigned: return b > 0 ? std::optional(word % b) : std::nullopt;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return right < 32 ? std::optional<std::int64_t>(left << right) : std::nullopt;
    case ShiftRightUnsigned: return right < 32 ? std::optional<std::int64_t>(word >> right) : std::nullopt;
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case LessUnsigned: return word < static_cast<std::uint32_t>(b);
    default: return std::nullopt;
  }
}

}  // namespace

thread::AluOp made_by(Value value, AluOp kind) {
  auto op = value.getDefiningOp<thread::AluOp>();
  return op && op.getKind() == kind ? op : nullptr;
}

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

std::optional<std::int64_t> Emitter::known(Value value) {
  auto constant = value.getDefiningOp<thread::ConstantOp>();
  if (!constant || value.getType().isF32()) return std::nullopt;
  const std::uint64_t pattern = constant.getBits();
  return value.getType().isInteger(32) ? static_cast<std::int32_t>(pattern) : static_cast<std::int64_t>(pattern);
}

Value Emitter::alu(AluOp op, ArrayRef<Value> inputs) {
  return alu(op, op >= Equal && op <= LessUnsigned ? getI1Type() : inputs.back().getType(), inputs);
}

Value Emitter::alu(AluOp op, Type type, ArrayRef<Value> inputs) {
  if (const Value result = folded(op, type, inputs)) return result;
  const Key key = {static_cast<int>(op), type, inputs[0], inputs.size() > 1 ? inputs[1] : Value(),
                   inputs.size() > 2 ? inputs[2] : Value()};
  const auto [entry, is_new] = computed_.try_emplace(key);
  if (is_new) {
    entry->second = make<thread::AluOp>(type, op, inputs);
    history_.push_back(key);
  }
  return entry->second;
}

Value Emitter::folded(AluOp op, Type type, ArrayRef<Value> inputs) {
  const std::optional<std::int64_t> first = known(inputs[0]);
  if (op == Select && (first || inputs[1] == inputs[2])) return first == 0 ? inputs[2] : inputs[1];
  if (op == Convert && first && type.isInteger()) return bits(type, *first);
  if (op == Bitcast) {
    if (auto constant = inputs[0].getDefiningOp<thread::ConstantOp>()) return bits(type, constant.getBits());
    if (auto earlier = made_by(inputs[0], Bitcast)) return earlier.getInputs()[0];
  }
  if (inputs.size() != 2) return {};
  const std::optional<std::int64_t> second = known(inputs[1]);
  if (const auto result = first && second ? evaluate(op, *first, *second) : std::nullopt) return bits(type, *result);
  if (first && !second && commutes(op)) return alu(op, type, {inputs[1], inputs[0]});
  if (second) return simplified(op, inputs[0], *second);
  // Constants move outward, where the elements of a row can share the rest of the sum.
  auto inner = op == Add ? made_by(inputs[1], Add) : nullptr;
  if (!inner || !known(inner.getInputs()[1])) return {};
  return alu(Add, {alu(Add, {inputs[0], inner.getInputs()[0]}), inner.getInputs()[1]});
}

Value Emitter::simplified(AluOp op, Value a, std::int64_t b) {
  const Type type = a.getType();
  const bool power_of_two = b > 0 && std::has_single_bit(static_cast<std::uint64_t>(b));
  const bool is_predicate = type.isInteger(1);
  switch (op) {
    case Add:
      if (auto inner = made_by(a, Add); inner && known(inner.getInputs()[1])) {
        return alu(Add, {inner.getInputs()[0], alu(Add, {inner.getInputs()[1], bits(type, b)})});
      }
      [[fallthrough]];
    case Sub:
    case Xor:
    case ShiftLeft:
    case ShiftRightUnsigned: return b == 0 ? a : Value();
    case Or: return b == 0 ? a : (is_predicate ? truth(true) : Value());
    case And: return b == 0 ? bits(type, 0) : (is_predicate ? a : Value());
    case Mul: return b == 0 ? bits(type, 0) : (b == 1 ? a : Value());
    case DivUnsigned:
      return power_of_two ? alu(ShiftRightUnsigned, {a, i32(std::countr_zero<std::uint64_t>(b))}) : Value();
    case RemUnsigned: return power_of_two ? alu(And, {a, bits(type, b - 1)}) : Value();
    case NotEqual: {
      // A boolean that was kept in a fragment as 0 or 1.
      auto select = made_by(a, Select);
      const bool undoes = select && b == 0 && known(select.getInputs()[1]) == 1 && known(select.getInputs()[2]) == 0;
      return undoes ? select.getInputs()[0] : Value();
    }
    default: return {};
  }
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
  if (const auto decided = known(condition)) {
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
