// h = x + residual,  y = h·weight/√(mean(h²) + eps)
#include <cmath>

#include "operators/common/exact/matrix.h"
#include "operators/norm/rows.h"

namespace gallery {
namespace {

using namespace kernels;

struct RmsNorm {
  using Config = RowConfig;
  using Types = tw::Types<tw::bf16, tw::f16, tw::f32>;

  template <tw::Element E> struct Args {
    tw::In<E, Tokens, Width> x, residual;
    tw::In<E, Width> weight;
    tw::Number<tw::f32> eps = 1e-6;
    tw::Out<E, Tokens, Width> y, h;
    TW_FIELDS(x, residual, weight, eps, y, h);
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const RowPlan plan(io.x.extent(Tokens{}), io.x.extent(Width{}), cfg, false);
    tw::launch(plan.grid(), cfg.threads, [&](tw::Index part) {
      const auto weight = plan.read(io.weight);
      plan.each_tile(part, [&](tw::Range rows) {
        const auto x = plan.read(io.x, rows);
        const auto residual = plan.read(io.residual, rows);
        const auto h = [&](tw::Range c) { return tw::fragment(x(c) + residual(c)); };
        const auto mean_square = plan.mean([&](tw::Range c) { return square(h(c)); });
        const auto rstd = tw::fragment(tw::rsqrt(mean_square + io.eps));
        plan.each_slice([&](tw::Range c, tw::Index) {
          const auto sum = h(c);
          tw::copy(tw::cast<E>(sum), io.h(rows, c));
          tw::copy(tw::cast<E>(sum * rstd.along(1) * weight(c).along(0)), io.y(rows, c));
        });
      });
    });
  }

  static Config configure(const tw::Variant& variant, const tw::Target& target) {
    return row_defaults(variant, target, 2, false);
  }
  static tw::Space<Config> space(const tw::Variant& variant, const tw::Target& target) {
    return row_space(variant, target, 2, false);
  }

  static void reference(tw::ExactArgs& args) {
    using namespace exact;
    const Matrix x(args["x"]), residual(args["residual"]), weight(args["weight"]), h(args["h"]), y(args["y"]);
    const double eps = args.problem.scalars.at("eps");
    h.fill([&](int64_t t, int64_t d) { return x(t, d) + residual(t, d); });
    for (int64_t t = 0; t < h.rows(); ++t) {
      const double rms = std::sqrt(row_dot(h, h, t) / static_cast<double>(h.columns()) + eps);
      for (int64_t d = 0; d < h.columns(); ++d) y(t, d) = h(t, d) * weight(0, d) / rms;
    }
  }
};

}  // namespace

tw::Kernel rmsnorm() { return tw::describe<RmsNorm>("rmsnorm", "Adds a residual, then applies RMSNorm"); }

}  // namespace gallery
