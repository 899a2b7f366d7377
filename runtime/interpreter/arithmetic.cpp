#include "runtime/interpreter/arithmetic.h"

#include "dsl/ir/scalar_ops.h"
#include "tilewright/detail/trace.h"

namespace tw::runtime::tiles {

double narrow(DType type, double value) {
  return type == DType::I32 ? static_cast<std::int32_t>(static_cast<std::int64_t>(value)) : round_to(type, value);
}

double evaluate(ir::ScalarOp op, DType type, const std::array<double, 3>& operands) {
  const ir::ScalarOpInfo& info = ir::info_of(op);
  const auto [a, b, c] = operands;
  // A double holds any integer exactly, so comparisons and casts need not know their operands' type.
  if (is_float(type) || info.gives != ir::ScalarOpInfo::Gives::OperandType) {
    return detail::as_element(type, info.on_floats(a, b, c));
  }
  const std::array integers = {static_cast<std::int64_t>(a), static_cast<std::int64_t>(b),
                               static_cast<std::int64_t>(c)};
  return static_cast<std::int32_t>(ir::fold_integers(op, integers).value());
}

}  // namespace tw::runtime::tiles
