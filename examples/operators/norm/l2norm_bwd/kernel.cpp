// dx = rstd·(dy − y·⟨dy,y⟩)
#include "operators/norm/references.h"
#include "operators/norm/rows.h"

namespace kernels {
namespace {

struct L2NormBackward {
  using Config = RowConfig;
  using Types = tw::Types<tw::bf16, tw::f16, tw::f32>;

  template <tw::Element T> struct Args {
    tw::In<T, Tokens, Width> y;
    tw::In<tw::f32, Tokens> rstd;
    tw::In<T, Tokens, Width> dy;
    tw::Out<T, Tokens, Width> dx;
    TW_FIELDS(y, rstd, dy, dx);
  };

  template <tw::Element T> static void define(Args<T> io, Config cfg) {
    const RowPlan plan(io.y.extent(Tokens{}), io.y.extent(Width{}), cfg, false);
    tw::launch(plan.grid(), cfg.threads, [&](tw::Index part) {
      plan.each_tile(part, [&](tw::Range rows) {
        const auto y = plan.read(io.y, rows);
        const auto dy = plan.read(io.dy, rows);
        const auto rstd = tw::fragment(io.rstd(rows));
        const auto along_y = plan.sum([&](tw::Range c) { return dy(c) * y(c); });
        plan.each_slice([&](tw::Range c, tw::Index) {
          tw::copy(tw::cast<T>(rstd.along(1) * (dy(c) - y(c) * along_y.along(1))), io.dx(rows, c));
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
  static constexpr auto reference = l2norm_bwd_reference;
  static constexpr auto prepare = l2norm_bwd_prepare;
};

}  // namespace

tw::Kernel l2norm_bwd() { return tw::describe<L2NormBackward>("l2norm_bwd", "The gradient of l2norm_fwd"); }

}  // namespace kernels
