// rstd = 1/√(Σx² + eps),  y = x·rstd
#include "operators/norm/references.h"
#include "operators/norm/rows.h"

namespace kernels {
namespace {

struct L2NormForward {
  using Config = RowConfig;
  using Types = tw::Types<tw::bf16, tw::f16, tw::f32>;

  template <tw::Element T> struct Args {
    tw::In<T, Tokens, Width> x;
    tw::Number<tw::f32> eps = 1e-6;
    tw::Out<T, Tokens, Width> y;
    tw::Out<tw::f32, Tokens> rstd;
    TW_FIELDS(x, eps, y, rstd);
  };

  template <tw::Element T> static void define(Args<T> io, Config cfg) {
    const RowPlan plan(io.x.extent(Tokens{}), io.x.extent(Width{}), cfg, false);
    tw::launch(plan.grid(), cfg.threads, [&](tw::Index part) {
      plan.each_tile(part, [&](tw::Range rows) {
        const auto x = plan.read(io.x, rows);
        const auto squares = plan.sum([&](tw::Range c) { return square(x(c)); });
        const auto rstd = tw::fragment(tw::rsqrt(squares + io.eps));
        plan.each_slice([&](tw::Range c, tw::Index) { tw::copy(tw::cast<T>(x(c) * rstd.along(1)), io.y(rows, c)); });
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
  static constexpr auto reference = l2norm_fwd_reference;
};

}  // namespace

tw::Kernel l2norm_fwd() { return tw::describe<L2NormForward>("l2norm_fwd", "Scales each row to unit length"); }

}  // namespace kernels
