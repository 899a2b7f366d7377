// Holds the approximate float functions to the bounds in docs/language.md.
#include <doctest/doctest.h>

#include <cmath>
#include <limits>

#include "tests/support/environment.h"
#include "tilewright/run.h"
#include "tilewright/tilewright.h"

namespace {

using Tile = tw::Fragment<tw::f32, 1>;

struct Function {
  std::string name;
  std::function<Tile(const Tile&)> device;
  std::function<double(double)> exact;
  std::function<double(double x, double result)> bound;
  double reach = INFINITY;
};

#define FUNCTION(name, exact, bound, ...)                                                          \
  {#name, [](const Tile& x) { return tw::fragment(tw::name(x)); }, [](double x) { return exact; }, \
   []([[maybe_unused]] double x, [[maybe_unused]] double r) { return bound; }, __VA_ARGS__}

double flushed(double x) { return std::abs(x) < std::numeric_limits<float>::min() ? std::copysign(0, x) : x; }

const std::vector<Function> functions = {
    FUNCTION(exp2, std::exp2(x), 0x1p-22 * r),
    FUNCTION(exp, std::exp(x), (2 + std::abs(x)) * 0x1p-23 * r),
    FUNCTION(log2, std::log2(flushed(x)), 0x1p-21 * std::max(1.0, std::abs(r))),
    FUNCTION(log, std::log(flushed(x)), 0x1p-21 * std::max(1.0, std::abs(r))),
    FUNCTION(sqrt, std::sqrt(flushed(x)), 0x1p-22 * r),
    FUNCTION(rsqrt, 1 / std::sqrt(flushed(x)), 0x1p-22 * r),
    FUNCTION(sigmoid, 1 / (1 + std::exp(-x)), (4 + std::min(std::abs(x), 100.0)) * 0x1p-23 * r),
    FUNCTION(tanh, std::tanh(x), 0x1p-19 * std::abs(r)),
    FUNCTION(erf, std::erf(x), 0x1p-19 * std::abs(r)),
    FUNCTION(sin, std::sin(x), 0x1p-19, 1e6),
    FUNCTION(cos, std::cos(x), 0x1p-19, 1e6),
};

struct ApplyAll {
  struct Config {
    int block = 1024;
    TW_FIELDS(block)
  };
  using Types = tw::Types<tw::f32>;
  using N = tw::Dynamic<"N", 1>;

  template <tw::Element E> struct Args {
    tw::In<E, N> x;
    tw::Out<E, tw::Static<"F", 11>, N> y;
    TW_FIELDS(x, y)
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    tw::launch(tw::tiles(io.x, cfg.block), 128, [&](tw::Index block) {
      const tw::Range part = tw::range(block * cfg.block, cfg.block);
      const Tile x = tw::fragment(io.x(part));
      for (int f = 0; f < std::ssize(functions); ++f) tw::copy(functions[f].device(x), io.y(f, part));
    });
  }
};

/// The special values, and then every 65,521st pattern of bits, which covers each sign and exponent.
tw::HostTensor operands() {
  std::vector<float> values = {0.0F, -0.0F, 1.0F, -1.0F, INFINITY, -INFINITY, NAN};
  for (std::uint64_t bits = 0; bits >> 32 == 0; bits += 65521)
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  tw::HostTensor x(tw::DType::F32, {std::ssize(values)});
  for (std::int64_t i = 0; i < x.size(); ++i) x.set(i, values[i]);
  return x;
}

void check_bounds(tw::DeviceKind device) {
  const tw::HostTensor x = operands();
  const tw::HostTensor y = tw::run(tw::describe<ApplyAll>("apply_all"), {{"x", x}}, {.device = {device}}).at("y");
  for (int f = 0; f < std::ssize(functions); ++f) {
    double worst = 0, worst_at = 0;
    for (std::int64_t i = 0; i < x.size(); ++i) {
      const double right = functions[f].exact(x(i)), found = y(f, i);
      if (std::isfinite(x(i)) && std::abs(x(i)) > functions[f].reach) continue;
      if (found == static_cast<float>(right) || (std::isnan(right) && std::isnan(found))) continue;
      const double share =
          std::abs(found - right) / (functions[f].bound(x(i), right) + std::numeric_limits<float>::min());
      if (!(share <= worst) && !std::isnan(worst)) worst = share, worst_at = x(i);
    }
    CHECK_MESSAGE(worst <= 1, functions[f].name, " of ", worst_at, " is off by ", worst, " times its bound");
  }
}

}  // namespace

TEST_CASE("the float functions keep to their bounds") { check_bounds(tw::DeviceKind::Sim); }

TEST_CASE("the float functions keep to their bounds (GPU)") {
  if (support::has_gpu()) check_bounds(tw::DeviceKind::Gpu);
}
