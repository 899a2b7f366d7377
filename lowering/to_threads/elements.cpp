#include "lowering/to_threads/elements.h"

#include "dsl/base/elements.h"

namespace tw::lowering {
namespace {

using enum AluOp;

bool is_packed(DType type) { return info_of(type).per_register() > 1; }

/// The instruction that rounds two floats into a word.
AluOp packer_of(DType type) {
  switch (type) {
    case DType::F16: return PackF16;
    case DType::BF16: return PackBf16;
    case DType::Bool:
    case DType::I32:
    case DType::I64:
    case DType::F32: break;
  }
  throw Error(Error::Kind::Internal, concat(name_of(type), " is not packed in registers"));
}

Value half_of(Emitter& e, Value word, DType type, bool high) {
  if (packer_of(type) == PackF16) return e.alu(high ? HighF16 : LowF16, e.getF32Type(), word);
  const Value moved = high ? e.alu(And, {word, e.i32(-0x10000)}) : e.alu(ShiftLeft, {word, e.i32(16)});
  return e.alu(Bitcast, e.getF32Type(), moved);
}

/// The word that this f32 is the low half of, if any.
Value word_under(Value low, DType type) {
  if (auto widened = made_by(low, LowF16)) return type == DType::F16 ? widened.getInputs()[0] : Value();
  auto cast = made_by(low, Bitcast);
  auto shift = cast && type == DType::BF16 ? made_by(cast.getInputs()[0], ShiftLeft) : nullptr;
  return shift && known_integer(shift.getInputs()[1]) == 16 ? shift.getInputs()[0] : Value();
}

Value packed(Emitter& e, Value low, Value high, DType type) {
  if (const Value word = word_under(low, type); word && half_of(e, word, type, true) == high) return word;
  return e.alu(packer_of(type), e.getI32Type(), {low, high});
}

}  // namespace

SmallVector<Type> register_types(Emitter& e, Value value) {
  if (isa<tile::TokenType>(value.getType())) return {};
  const DType type = dtype_of(value);
  if (!is_fragment(value)) return {is_float(type) ? e.getF32Type() : value.getType()};
  return SmallVector<Type>(register_count(type, layout_of(value).registers()),
                           type_for(e.getContext(), is_packed(type) ? DType::I32 : type));
}

int register_count(DType type, int elements) { return llvm::divideCeilSigned(elements, info_of(type).per_register()); }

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
  const ElementInfo& element = info_of(type);
  std::uint64_t word = 0;
  for (int i = 0; i < std::min(count, element.per_register()); ++i) word = word << element.bits | element.encode(value);
  return static_cast<std::uint32_t>(word);
}

}  // namespace tw::lowering
