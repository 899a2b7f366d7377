#include "runtime/interpreter/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace tw::runtime::tiles {
namespace {

using ir::ScalarOp;

std::int64_t on_integers(ScalarOp op, std::int64_t a, std::int64_t b) {
  const std::uint32_t shift = std::min(static_cast<std::uint32_t>(b), 32U);
  switch (op) {
    case ScalarOp::Add: return a + b;
    case ScalarOp::Sub: return a - b;
    case ScalarOp::Mul: return a * b;
    case ScalarOp::Div: return b == 0 ? 0 : a / b;
    case ScalarOp::Rem: return b == 0 ? 0 : a % b;
    case ScalarOp::Min: return std::min(a, b);
    case ScalarOp::Max: return std::max(a, b);
    case ScalarOp::And: return a & b;
    case ScalarOp::Or: return a | b;
    case ScalarOp::Xor: return a ^ b;
    case ScalarOp::ShiftLeft: return a << shift;
    case ScalarOp::ShiftRight: return a >> shift;
    case ScalarOp::Neg: return -a;
    case ScalarOp::Abs: return std::abs(a);
    case ScalarOp::BitWidth: return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint32_t>(a)));
    default: throw Error(Error::Kind::Internal, "a floating-point operation was given integers");
  }
}

/// The GPU's approximate functions take a subnormal for zero, and give none.
double flushed(double value) {
  return std::abs(value) < std::numeric_limits<float>::min() ? std::copysign(0.0, value) : value;
}

double on_floats(ScalarOp op, double a, double b) {
  switch (op) {
    case ScalarOp::Add: return a + b;
    case ScalarOp::Sub: return a - b;
    case ScalarOp::Mul: return a * b;
    case ScalarOp::Div: return a / b;
    case ScalarOp::Min: return a == b && std::signbit(b) ? b : (a == b ? a : std::fmin(a, b));
    case ScalarOp::Max: return a == b && std::signbit(a) ? b : (a == b ? a : std::fmax(a, b));
    case ScalarOp::Neg: return -a;
    case ScalarOp::Abs: return std::abs(a);
    case ScalarOp::Floor: return std::floor(a);
    case ScalarOp::Exp: return flushed(std::exp(a));
    case ScalarOp::Exp2: return flushed(std::exp2(a));
    case ScalarOp::Log: return std::log(flushed(a));
    case ScalarOp::Log2: return std::log2(flushed(a));
    case ScalarOp::Sqrt: return std::sqrt(flushed(a));
    case ScalarOp::Rsqrt: return 1 / std::sqrt(flushed(a));
    case ScalarOp::Sigmoid: return flushed(1 / (1 + std::exp(-a)));
    case ScalarOp::Tanh: return std::tanh(a);
    case ScalarOp::Erf: return std::erf(a);
    case ScalarOp::Sin: return std::sin(a);
    case ScalarOp::Cos: return std::cos(a);
    default: throw Error(Error::Kind::Internal, "an integer operation was given floats");
  }
}

double cast(DType type, double value) {
  if (type != DType::I32) return narrow(type, value);
  using Limits = std::numeric_limits<std::int32_t>;
  return std::isnan(value) ? 0 : narrow(type, std::clamp<double>(value, Limits::min(), Limits::max()));
}

}  // namespace

double narrow(DType type, double value) {
  if (type == DType::Bool) return value != 0 ? 1 : 0;
  if (type == DType::I32) return static_cast<std::int32_t>(static_cast<std::int64_t>(value));
  return round_to(type, value);
}

double evaluate(ScalarOp op, DType type, const std::array<double, 3>& operands) {
  const auto [a, b, c] = operands;
  switch (op) {
    case ScalarOp::Equal: return a == b ? 1 : 0;
    case ScalarOp::NotEqual: return a != b ? 1 : 0;
    case ScalarOp::Less: return a < b ? 1 : 0;
    case ScalarOp::LessEqual: return a <= b ? 1 : 0;
    case ScalarOp::Select: return a != 0 ? b : c;
    case ScalarOp::Cast: return cast(type, a);
    default: break;
  }
  if (is_float(type)) return round_to(type, on_floats(op, a, b));
  return static_cast<std::int32_t>(on_integers(op, static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)));
}

}  // namespace tw::runtime::tiles
