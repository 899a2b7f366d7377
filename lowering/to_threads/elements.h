// Elements in registers. A fragment of f32 or i32 has a register for each; one of 16-bit elements packs two to a word.
// A lone 16-bit scalar is the f32 of the same value.
#pragma once

#include "lowering/to_threads/emitter.h"

namespace tw::lowering {

/// Those of a fragment, a scalar or a token.
SmallVector<Type> register_types(Emitter& e, Value value);
int register_count(DType type, int elements);

Value element_at(Emitter& e, ValueRange registers, DType type, int index);
/// Rounds 16-bit elements as it packs them.
Values registers_of(Emitter& e, ValueRange elements, DType type);

/// The words that a store of `count` elements from `first` takes.
Values words_at(Emitter& e, ValueRange registers, DType type, int first, int count);
/// Puts a load's words into `registers`. Lone 16-bit elements must come in order.
void deposit(Emitter& e, Values& registers, DType type, int first, int count, ValueRange words);

/// A number as the word that a load of `count` such elements would give.
std::uint32_t word_of(double value, DType type, int count);

}  // namespace tw::lowering
