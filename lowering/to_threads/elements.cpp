#include "lowering/to_threads/elements.h"

#include "dsl/base/half.h"

namespace tw::lowering {
namespace {

using enum AluOp;

bool is_packed(DType type) { return size_of(type) == 2; }

Value half_of(Emitter& e, Value word, DType type, bool high) {
  if (type == DType::F16) return e.alu(high ? HighF16 : LowF16, e.getF32Type(), word);
  const Value moved = high ? e.alu(And, {word, e.i32(-0x10000)}) : e.alu(ShiftLeft, {word, e.i32(16)});
  return e.alu(Bitcast, e.getF32Type(), moved);
}

/// The word that this f32 is the low half of, if any.
Value word_under(Value low, DType type) {
  if (auto widened = made_by(low, LowF16)) return type == DType::F16 ? widened.getInputs()[0] : Value();
  auto cast = made_by(low, Bitcast);
  auto shift = cast && type == DType::BF16 ? made_by(cast.getInputs()[0], ShiftLeft) : nullptr;
  return shift && Emitter::known(shift.getInputs()[1]) == 16 ? shift.getInputs()[0] : Value();
}

Value packed(Emitter& e, Value low, Value high, DType type) {
  if (const Value word = word_under(low, type); word && half_of(e, word, type, true) == high) return word;
  return e.alu(type == DType::F16 ? PackF16 : PackBf16, e.getI32Type(), {low, high});
}

}  // namespace

Type register_type(Emitter& e, DType type) { return type_for(e.getContext(), is_packed(type) ? DType::I32 : type); }

int register_count(DType type, int elements) { return is_packed(type) ? (elements + 1) / 2 : elements; }

Value element_at(Emitter& e, ValueRange registers, DType type, int index) {
  return is_packed(type) ? half_of(e, registers[index / 2], type, index % 2 == 1) : registers[index];
}

Values registers_of(Emitter& e, ValueRange elements, DType type) {
  if (!is_packed(type)) return elements;
  Values words;
  for (std::size_t i = 0; i < elements.size(); i += 2) {
    words.push_back(packed(e, elements[i], elements[std::min(i + 1, elements.size() - 1)], type));
  }
  return words;
}

Values words_at(Emitter& e, ValueRange registers, DType type, int first, int count) {
  if (!is_packed(type)) {
    return llvm::map_to_vector(registers.slice(first, count), [&](Value element) {
      return type == DType::F32 ? e.alu(Bitcast, e.getI32Type(), element) : element;
    });
  }
  if (count > 1) return registers.slice(first / 2, count / 2);
  return {e.alu(ShiftRightUnsigned, {registers[first / 2], e.i32(first % 2 * 16)})};
}

void deposit(Emitter& e, Values& registers, DType type, int first, int count, ValueRange words) {
  if (is_packed(type) && count == 1 && first % 2 == 1) {
    registers[first / 2] = e.alu(Or, {registers[first / 2], e.alu(ShiftLeft, {words[0], e.i32(16)})});
    return;
  }
  int next = is_packed(type) ? first / 2 : first;
  for (const Value word : words) registers[next++] = type == DType::F32 ? e.alu(Bitcast, e.getF32Type(), word) : word;
}

std::uint32_t word_of(double value, DType type, int count) {
  const auto single = static_cast<float>(value);
  if (type == DType::F32) return std::bit_cast<std::uint32_t>(single);
  if (type == DType::I32) return static_cast<std::int32_t>(std::clamp<double>(value, INT32_MIN, INT32_MAX));
  return (type == DType::F16 ? to_f16(single) : to_bf16(single)) * (count > 1 ? 0x10001U : 1U);
}

}  // namespace tw::lowering
