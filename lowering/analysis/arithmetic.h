// Walks the arithmetic behind a scalar. An unrolled C++ loop can make it deep, and share a value among many paths, so
// the walk uses no recursion and meets each value once.
#pragma once

#include "lowering/dialect/values.h"

namespace tw::lowering {

/// Gives `root` an entry in `known`, from `derive(value)`. When that is called for the result of a `tile.compute`, its
/// operands have their entries.
template <class Answer> Answer derive_upward(Value root, DenseMap<Value, Answer>& known, const auto& derive) {
  for (Values open = {root}; !open.empty();) {
    const Value value = open.back();
    const std::size_t waiting = open.size();
    if (auto step = value.getDefiningOp<tile::ComputeOp>(); step && !known.contains(value)) {
      llvm::copy_if(llvm::reverse(step.getInputs()), std::back_inserter(open),
                    [&](Value input) { return !known.contains(input); });
    }
    if (open.size() > waiting) continue;
    open.pop_back();
    if (known.contains(value)) continue;
    const Answer answer = derive(value);
    known[value] = answer;
  }
  return known.at(root);
}

}  // namespace tw::lowering
