// y = (x − mean)·rstd·gamma + beta, with the variance taken about the mean
#include "operators/norm/references.h"
#include "operators/norm/rows.h"

namespace kernels {
namespace {

struct LayerNormForward {
  using Config = RowConfig;
  using Types = tw::Types<tw::bf16, tw::f16, tw::f32>;

  template <tw::Element T, tw::Element W> struct Args {
    tw::In<T, Tokens, Width> x;
    tw::In<W, Width> gamma, beta;
    tw::Number<tw::f32> eps = 1e-5;
    tw::Out<T, Tokens, Width> y;
    tw::Out<tw::f32, Tokens> mean, rstd;
    TW_FIELDS(x, gamma, beta, eps, y, mean, rstd);
  };

  template <tw::Element T, tw::Element W> static void define(Args<T, W> io, Config cfg) {
    const RowPlan plan(io.x.extent(Tokens{}), io.x.extent(Width{}), cfg, false);
    tw::launch(plan.grid(), cfg.threads, [&](tw::Index part) {
      const auto gamma = plan.read(io.gamma);
      const auto beta = plan.read(io.beta);
      plan.each_tile(part, [&](tw::Range rows) {
        const auto x = plan.read(io.x, rows);
        const auto mean = tw::fragment(plan.mean(x));
        const auto centred = [&](tw::Range c) { return tw::fragment(x(c) - mean.along(1)); };
        const auto variance = plan.mean([&](tw::Range c) { return square(centred(c)); });
        const auto rstd = tw::fragment(tw::rsqrt(variance + io.eps));
        plan.each_slice([&](tw::Range c, tw::Index) {
          tw::copy(tw::cast<T>(centred(c) * rstd.along(1) * gamma(c).along(0) + beta(c).along(0)), io.y(rows, c));
        });
        tw::copy(mean, io.mean(rows));
        tw::copy(rstd, io.rstd(rows));
      });
    });
  }

  static Config configure(const tw::Variant& variant, const tw::Target& target) {
    return row_defaults(variant, target, 1, false);
  }
  static tw::Space<Config> space(const tw::Variant& variant, const tw::Target& target) {
    return row_space(variant, target, 1, false);
  }
  static constexpr auto reference = layernorm_fwd_reference;
  static constexpr auto prepare = layernorm_fwd_prepare;
};

}  // namespace

tw::Kernel layernorm_fwd() {
  return tw::describe<LayerNormForward>("layernorm_fwd",
                                        "Normalises each row to mean 0 and variance 1, then scales and shifts it");
}

}  // namespace kernels
