#include "lowering/to_threads/functions.h"

#include <numbers>

namespace tw::lowering {
namespace {

using enum AluOp;
constexpr float log2e = std::numbers::log2e_v<float>;

Value times(Emitter& e, Value x, float factor) { return e.alu(Mul, {x, e.f32(factor)}); }

/// The highest power's coefficient comes first.
Value polynomial(Emitter& e, Value x, ArrayRef<float> coefficients) {
  Value sum = e.f32(coefficients[0]);
  for (const float coefficient : coefficients.drop_front()) sum = e.alu(Fma, {sum, x, e.f32(coefficient)});
  return sum;
}

/// 1 / (1 + e^(scale·x))
Value logistic(Emitter& e, Value x, float scale) {
  return e.alu(Reciprocal, e.alu(Add, {e.alu(Exp2, times(e, x, scale * log2e)), e.f32(1)}));
}

/// Near zero an odd function's closed form cancels, so its Taylor series takes over.
Value with_series(Emitter& e, Value x, Value far, float reach, ArrayRef<float> series) {
  const Value near = e.alu(Mul, {x, polynomial(e, e.alu(Mul, {x, x}), series)});
  return e.alu(Select, {e.alu(Less, {e.alu(Abs, x), e.f32(reach)}), near, far});
}

Value tanh_of(Emitter& e, Value x) {
  const Value far = e.alu(Fma, {logistic(e, x, 2), e.f32(-2), e.f32(1)});
  return with_series(e, x, far, 0.3F, {62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1});
}

/// Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
Value erf_of(Emitter& e, Value x) {
  const Value t = e.alu(Reciprocal, e.alu(Fma, {e.alu(Abs, x), e.f32(0.3275911F), e.f32(1)}));
  const Value tail = polynomial(e, t, {-1.061405429F, 1.453152027F, -1.421413741F, 0.284496736F, -0.254829592F, 0});
  const Value size = e.alu(Fma, {tail, e.alu(Exp2, times(e, e.alu(Mul, {x, x}), -log2e)), e.f32(1)});
  const Value far = e.alu(Select, {e.alu(Less, {x, e.f32(0)}), e.alu(Neg, size), size});
  constexpr float unit = 2 * std::numbers::inv_sqrtpi_v<float>;
  return with_series(e, x, far, 0.5F, {-unit / 1320, unit / 216, -unit / 42, unit / 10, -unit / 3, unit});
}

/// The hardware's sine and cosine are exact only near zero, so whole turns go first, in two parts.
Value within_a_turn(Emitter& e, Value x) {
  constexpr double turn = 2 * std::numbers::pi;
  const Value turns = e.alu(Floor, e.alu(Fma, {x, e.f32(1 / turn), e.f32(0.5F)}));
  const Value rest = e.alu(Fma, {turns, e.f32(-static_cast<float>(turn)), x});
  return e.alu(Fma, {turns, e.f32(static_cast<float>(turn) - turn), rest});
}

}  // namespace

Value apply(Emitter& e, ScalarOp op, ArrayRef<Value> inputs) {
  const Value x = inputs[0];
  switch (op) {
    case ScalarOp::Add: return e.alu(Add, inputs);
    case ScalarOp::Sub: return e.alu(Sub, inputs);
    case ScalarOp::Mul: return e.alu(Mul, inputs);
    case ScalarOp::Div: return e.alu(Div, inputs);
    case ScalarOp::Rem: return e.alu(Rem, inputs);
    case ScalarOp::Min: return e.alu(Min, inputs);
    case ScalarOp::Max: return e.alu(Max, inputs);
    case ScalarOp::And: return e.alu(And, inputs);
    case ScalarOp::Or: return e.alu(Or, inputs);
    case ScalarOp::Xor: return e.alu(Xor, inputs);
    case ScalarOp::ShiftLeft: return e.alu(ShiftLeft, inputs);
    case ScalarOp::ShiftRight: return e.alu(ShiftRight, inputs);
    case ScalarOp::Equal: return e.alu(Equal, inputs);
    case ScalarOp::NotEqual: return e.alu(NotEqual, inputs);
    case ScalarOp::Less: return e.alu(Less, inputs);
    case ScalarOp::LessEqual: return e.alu(LessEqual, inputs);
    case ScalarOp::Select: return e.alu(Select, inputs);
    case ScalarOp::Neg: return e.alu(Neg, inputs);
    case ScalarOp::Abs: return e.alu(Abs, inputs);
    case ScalarOp::BitWidth: return e.alu(Sub, {e.i32(32), e.alu(CountLeadingZeros, x)});
    case ScalarOp::Floor: return e.alu(Floor, x);
    case ScalarOp::Exp: return e.alu(Exp2, times(e, x, log2e));
    case ScalarOp::Exp2: return e.alu(Exp2, x);
    case ScalarOp::Log: return times(e, e.alu(Log2, x), std::numbers::ln2_v<float>);
    case ScalarOp::Log2: return e.alu(Log2, x);
    case ScalarOp::Sqrt: return e.alu(Sqrt, x);
    case ScalarOp::Rsqrt: return e.alu(Rsqrt, x);
    case ScalarOp::Sigmoid: return logistic(e, x, -1);
    case ScalarOp::Tanh: return tanh_of(e, x);
    case ScalarOp::Erf: return erf_of(e, x);
    case ScalarOp::Sin: return e.alu(Sin, within_a_turn(e, x));
    case ScalarOp::Cos: return e.alu(Cos, within_a_turn(e, x));
    case ScalarOp::Cast: break;
  }
  fail(Error::Kind::Internal, e.location, "a cast needs its types");
}

}  // namespace tw::lowering
