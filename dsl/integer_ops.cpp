#include "dsl/integer_ops.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace tw::ir {

std::optional<std::int64_t> fold_integers(detail::ScalarOp op, std::span<const std::int64_t> operands) {
  using enum detail::ScalarOp;
  const std::int64_t a = operands[0];
  const std::int64_t b = operands.size() > 1 ? operands[1] : 0;
  if ((op == Div || op == Rem) && b == 0) return std::nullopt;
  if ((op == ShiftLeft || op == ShiftRight) && (b < 0 || b > 31)) return std::nullopt;
  switch (op) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Rem: return a % b;
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return a << b;
    case ShiftRight: return a >> b;
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case Select: return a != 0 ? b : operands[2];
    case Neg: return -a;
    case Abs: return std::abs(a);
    case BitWidth: return std::bit_width(static_cast<std::uint32_t>(a));
    default: return std::nullopt;
  }
}

}  // namespace tw::ir
