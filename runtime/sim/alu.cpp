// Arithmetic, 32 lanes at a time.
#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "dsl/base/half.h"
#include "dsl/base/text.h"
#include "runtime/sim/registers.h"
#include "tilewright/error.h"

namespace tw::sim {
namespace {

using code::AluOp;
using code::Type;

/// Applies a function of one lane's values, given as `T`, to all lanes.
template <class T> class Lanewise {
 public:
  [[gnu::always_inline]] Lanewise(const code::Alu& op, Registers& registers) : op_(op), registers_(registers) {}

  template <class Function> [[gnu::always_inline]] void operator()(Function function) const {
    if constexpr (std::is_invocable_v<Function, T>) {
      apply(function, storage<T>(op_.operands.at(0)));
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      apply(function, storage<T>(op_.operands.at(0)), storage<T>(op_.operands.at(1)));
    } else {
      apply(function, storage<T>(op_.operands.at(0)), storage<T>(op_.operands.at(1)), storage<T>(op_.operands.at(2)));
    }
  }

  [[gnu::always_inline]] void select() const {
    const std::uint32_t* condition = storage<std::uint32_t>(op_.operands.at(0));
    const auto* then = storage<T>(op_.operands.at(1));
    const auto* otherwise = storage<T>(op_.operands.at(2));
    auto* result = storage<T>(op_.result);
    for (int lane = 0; lane < warp_size; ++lane) {
      const auto a = then[lane];
      const auto b = otherwise[lane];
      result[lane] = condition[lane] != 0 ? a : b;
    }
  }

 private:
  template <class Value> [[nodiscard, gnu::always_inline]] auto* storage(code::Reg reg) const {
    if constexpr (sizeof(Value) == 8) {
      return registers_.longs(reg).data();
    } else {
      return registers_.words(reg).data();
    }
  }

  [[gnu::always_inline]] void apply(auto function, const auto*... operands) const {
    using Result = decltype(function(std::bit_cast<T>(*operands)...));
    auto* __restrict result = storage<Result>(op_.result);
    for (int lane = 0; lane < warp_size; ++lane) {
      if constexpr (std::is_same_v<Result, float>) {
        result[lane] = std::bit_cast<std::uint32_t>(function(std::bit_cast<T>(operands[lane])...));
      } else {
        result[lane] = function(std::bit_cast<T>(operands[lane])...);
      }
    }
  }

  const code::Alu& op_;
  Registers& registers_;
};

[[noreturn]] void reject(const code::Alu& op) {
  throw Error(Error::Kind::Internal, concat("arithmetic op ", static_cast<int>(op.op), " for register ", op.result,
                                            " does not take operands of this type"));
}

/// `U` is unsigned, so that sums and products wrap.
template <class U> [[gnu::always_inline]] inline void compute_integer(const code::Alu& op, Registers& registers) {
  using S = std::make_signed_t<U>;
  constexpr U bits = std::numeric_limits<U>::digits;
  const Lanewise<U> each(op, registers);
  const Lanewise<S> each_signed(op, registers);
  switch (op.op) {
    case AluOp::Add: return each([](U a, U b) { return a + b; });
    case AluOp::Sub: return each([](U a, U b) { return a - b; });
    case AluOp::Mul: return each([](U a, U b) { return a * b; });
    case AluOp::Div: return each_signed([](S a, S b) { return b == 0 ? 0 : b == -1 ? 0 - U(a) : U(a / b); });
    case AluOp::Rem: return each_signed([](S a, S b) { return b == 0 || b == -1 ? 0 : U(a % b); });
    case AluOp::DivUnsigned: return each([](U a, U b) { return b == 0 ? 0 : a / b; });
    case AluOp::RemUnsigned: return each([](U a, U b) { return b == 0 ? 0 : a % b; });
    case AluOp::Min: return each_signed([](S a, S b) { return std::min(a, b); });
    case AluOp::Max: return each_signed([](S a, S b) { return std::max(a, b); });
    case AluOp::And: return each([](U a, U b) { return a & b; });
    case AluOp::Or: return each([](U a, U b) { return a | b; });
    case AluOp::Xor: return each([](U a, U b) { return a ^ b; });
    case AluOp::ShiftLeft: return each([](U a, U b) { return b < bits ? a << b : 0; });
    case AluOp::ShiftRight: return each_signed([](S a, S b) { return a >> std::min<U>(b, bits - 1); });
    case AluOp::ShiftRightUnsigned: return each([](U a, U b) { return b < bits ? a >> b : 0; });
    case AluOp::Equal: return each([](U a, U b) { return a == b; });
    case AluOp::NotEqual: return each([](U a, U b) { return a != b; });
    case AluOp::Less: return each_signed([](S a, S b) { return a < b; });
    case AluOp::LessEqual: return each_signed([](S a, S b) { return a <= b; });
    case AluOp::LessUnsigned: return each([](U a, U b) { return a < b; });
    case AluOp::Select: return each.select();
    case AluOp::Fma: return each([](U a, U b, U c) { return a * b + c; });
    case AluOp::Neg: return each([](U a) { return 0 - a; });
    case AluOp::Abs: return each_signed([](S a) { return a < 0 ? 0 - U(a) : U(a); });
    case AluOp::CountLeadingZeros: return each([](U a) { return U(std::countl_zero(a)); });
    case AluOp::Bitcast: return each([](U a) { return a; });
    case AluOp::LowF16: return each([](U a) { return from_f16(static_cast<std::uint16_t>(a)); });
    case AluOp::HighF16: return each([](U a) { return from_f16(static_cast<std::uint16_t>(a >> 16)); });
    case AluOp::Join: return each([](U low, U high) { return std::uint64_t{high} << 32 | low; });
    case AluOp::Convert:
      if (registers.type(op.result) == Type::F32) return each_signed([](S a) { return static_cast<float>(a); });
      if (registers.type(op.result) == Type::I64) return each_signed([](S a) { return std::int64_t{a}; });
      return each([](U a) { return static_cast<std::uint32_t>(a); });
      // clang-format off
    case AluOp::Floor: case AluOp::Exp2: case AluOp::Log2: case AluOp::Reciprocal: case AluOp::Sqrt: case AluOp::Rsqrt:
    case AluOp::Sin: case AluOp::Cos: case AluOp::PackBf16: case AluOp::PackF16: reject(op);
      // clang-format on
  }
}

/// The order of `min` and `max`, in which -0 is below +0.
bool is_before(float a, float b) { return a < b || (a == b && std::signbit(a)); }

std::int32_t saturated(float value) {
  if (std::isnan(value)) return 0;
  return static_cast<std::int32_t>(std::clamp<double>(value, INT32_MIN, INT32_MAX));
}

[[gnu::always_inline]] inline void compute_float(const code::Alu& op, Registers& registers) {
  const Lanewise<float> each(op, registers);
  switch (op.op) {
    case AluOp::Add: return each([](float a, float b) { return a + b; });
    case AluOp::Sub: return each([](float a, float b) { return a - b; });
    case AluOp::Mul: return each([](float a, float b) { return a * b; });
    case AluOp::Div: return each([](float a, float b) { return a / b; });
    case AluOp::Min: return each([](float a, float b) { return is_before(b, a) || std::isnan(a) ? b : a; });
    case AluOp::Max: return each([](float a, float b) { return is_before(a, b) || std::isnan(a) ? b : a; });
    case AluOp::Equal: return each([](float a, float b) { return a == b; });
    case AluOp::NotEqual: return each([](float a, float b) { return a != b; });
    case AluOp::Less: return each([](float a, float b) { return a < b; });
    case AluOp::LessEqual: return each([](float a, float b) { return a <= b; });
    case AluOp::Select: return each.select();
    case AluOp::Fma: return each([](float a, float b, float c) { return std::fma(a, b, c); });
    case AluOp::Neg: return each([](float a) { return -a; });
    case AluOp::Abs: return each([](float a) { return std::fabs(a); });
    case AluOp::Floor: return each([](float a) { return std::floor(a); });
    case AluOp::Exp2: return each([](float a) { return flushed(std::exp2(a)); });
    case AluOp::Log2: return each([](float a) { return std::log2(flushed(a)); });
    case AluOp::Reciprocal: return each([](float a) { return flushed(1 / flushed(a)); });
    case AluOp::Sqrt: return each([](float a) { return std::sqrt(flushed(a)); });
    case AluOp::Rsqrt: return each([](float a) { return 1 / std::sqrt(flushed(a)); });
    case AluOp::Sin: return each([](float a) { return std::sin(flushed(a)); });
    case AluOp::Cos: return each([](float a) { return std::cos(a); });
    case AluOp::Convert: return each([](float a) { return saturated(a); });
    case AluOp::Bitcast: return each([](float a) { return a; });
    case AluOp::PackBf16:
      return each([](float low, float high) { return std::uint32_t{to_bf16(high)} << 16 | to_bf16(low); });
    case AluOp::PackF16:
      return each([](float low, float high) { return std::uint32_t{to_f16(high)} << 16 | to_f16(low); });
      // clang-format off
    case AluOp::Rem: case AluOp::DivUnsigned: case AluOp::RemUnsigned: case AluOp::And: case AluOp::Or: case AluOp::Xor:
    case AluOp::ShiftLeft: case AluOp::ShiftRight: case AluOp::ShiftRightUnsigned: case AluOp::LessUnsigned:
    case AluOp::CountLeadingZeros: case AluOp::LowF16: case AluOp::HighF16: case AluOp::Join: reject(op);
      // clang-format on
  }
}

[[gnu::always_inline]] inline void compute_lanes(const code::Alu& op, Registers& registers) {
  // The last operand has the type that the op works on: a select's first is its condition.
  switch (registers.type(op.operands.at(op.operands.size() - 1))) {
    case Type::F32: compute_float(op, registers); break;
    case Type::I64: compute_integer<std::uint64_t>(op, registers); break;
    case Type::Pred:
    case Type::I32: compute_integer<std::uint32_t>(op, registers); break;
  }
}

}  // namespace

void compute(const code::Alu& op, Registers& registers) { call_vectorised<compute_lanes>(op, registers); }

}  // namespace tw::sim
