#include "dsl/ir/scalar_ops.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace tw::ir {

std::optional<std::int64_t> fold_integers(detail::ScalarOp op, std::span<const std::int64_t> operands) {
  using enum detail::ScalarOp;
  if ((op != ShiftLeft && op != ShiftRight) || (operands[1] >= 0 && operands[1] < 32)) return fold_terms(op, operands);
  return op == ShiftRight && operands[0] < 0 ? -1 : 0;
}

std::optional<std::int64_t> fold_terms(detail::ScalarOp op, std::span<const std::int64_t> operands) {
  using enum detail::ScalarOp;
  const std::int64_t a = operands[0];
  const std::int64_t b = operands.size() > 1 ? operands[1] : 0;
  const auto wrapping = static_cast<std::uint64_t>(a);
  switch (op) {
    case Add: return wrapping + b;
    case Sub: return wrapping - b;
    case Mul: return wrapping * b;
    case Div: return b == 0 || b == -1 ? wrapping * b : a / b;
    case Rem: return b == 0 || b == -1 ? 0 : a % b;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return wrapping << (b & 63);
    case ShiftRight: return a >> (b & 63);
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case Select: return a != 0 ? b : operands[2];
    case Neg: return 0 - wrapping;
    case Abs: return a < 0 ? 0 - wrapping : wrapping;
    case BitWidth: return std::bit_width(static_cast<std::uint32_t>(a));
    default: return std::nullopt;
  }
}

}  // namespace tw::ir
