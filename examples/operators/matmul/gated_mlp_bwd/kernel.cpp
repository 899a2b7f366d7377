// With dh = dout·w_down and s = sigmoid(gate):
//   dgate = dh·up·s·(1 + gate·(1 − s))    dup = dh·gate·s    hidden = gate·s·up
//   dx = dgate·w_gate + dup·w_up          dw_gate = dgateᵀ·x    dw_up = dupᵀ·x    dw_down = doutᵀ·hidden
#include <array>
#include <utility>

#include "operators/matmul/products.h"
#include "operators/matmul/references.h"

namespace kernels {
namespace {

struct GatedMlpBackward {
  using Config = ProductConfig;
  using Tokens = tw::Dynamic<"T", 150>;
  using H = tw::Static<"H", 136>;
  using I = tw::Static<"I", 264>;

  template <tw::Element T> struct Args {
    tw::In<T, Tokens, H> dout, x;
    tw::In<T, I, H> w_gate, w_up;
    tw::In<T, H, I> w_down;
    tw::In<T, Tokens, I> gate, up;
    tw::Out<T, Tokens, H> dx;
    tw::Out<T, I, H> dw_gate, dw_up;
    tw::Out<T, H, I> dw_down;
    TW_FIELDS(dout, x, w_gate, w_up, w_down, gate, up, dx, dw_gate, dw_up, dw_down);
  };

  template <tw::Element T> static void define(Args<T> io, Config cfg) {
    const tw::Index tokens = io.x.extent(Tokens{});
    const int width = io.w_up.extent(H{});
    const int inner = io.w_up.extent(I{});
    tw::require(width % 8 == 0 && inner % 8 == 0, "H and I must be multiples of 8");
    const auto zeros = [&] { return tw::fragment<tw::f32>(cfg.block_T, cfg.block_N).zeroed(); };
    const auto tile = [](tw::Index index, int size) { return tw::range(index * size, size); };
    constexpr int dgate = 0, dup = 1, hidden = 2;
    const auto inside = tw::workspace<T>("dgate, dup and hidden", {3, tokens, inner});

    tw::launch(
        scheduled(tw::tiles(io.gate, cfg.block_T, cfg.block_N), cfg), cfg.threads, [&](tw::Index t, tw::Index i) {
          const tw::Range rows = tile(t, cfg.block_T);
          auto dh = zeros();
          tw::pipelined(tw::ceil_div(width, cfg.block_K), cfg.stages, [&](tw::Index k) {
            const auto dout = tw::shared(io.dout(rows, tile(k, cfg.block_K))).named("dout");
            tw::gemm(dout, tw::shared(io.w_down(tile(k, cfg.block_K), tile(i, cfg.block_N))).named("w_down"), dh);
          });
          // In strips no larger than a stage, so that they can follow the product's tiles through its ring.
          const int strip = cfg.block_N >= cfg.block_T ? cfg.block_K : cfg.block_K / 2;
          for (int first = 0; first < cfg.block_N; first += strip) {
            const tw::Range columns = tw::range(i * cfg.block_N + first, strip);
            const auto gate_tile = tw::shared(io.gate(rows, columns)).named("gate");
            const auto up_tile = tw::shared(io.up(rows, columns)).named("up");
            const auto gate = tw::fragment(gate_tile);
            const auto up = tw::fragment(up_tile);
            const auto s = tw::fragment(tw::sigmoid(gate));
            const auto d = dh.columns(first, strip);
            const std::array results = {tw::fragment(tw::cast<T>(d * up * (s + gate * s * (1 - s)))),
                                        tw::fragment(tw::cast<T>(d * (gate * s))),
                                        tw::fragment(tw::cast<T>(gate * s * up))};
            for (const int which : {dgate, dup, hidden}) tw::copy(results[which], inside(which, rows, columns));
          }
        });

    tw::launch(scheduled(tw::tiles(io.dx, cfg.block_T, cfg.block_N), cfg), cfg.threads, [&](tw::Index t, tw::Index n) {
      auto dx = zeros();
      for (const auto& [gradient, weights] : {std::pair(dgate, io.w_gate), std::pair(dup, io.w_up)}) {
        tw::pipelined(
            tw::ceil_div(inner, cfg.block_K), cfg.stages, [&, gradient = gradient, weights = weights](tw::Index k) {
              const auto d = tw::shared(inside(gradient, tile(t, cfg.block_T), tile(k, cfg.block_K))).named("gradient");
              tw::gemm(d, tw::shared(weights(tile(k, cfg.block_K), tile(n, cfg.block_N))).named("weights"), dx);
            });
      }
      tw::copy(tw::cast<T>(dx), io.dx.tile(t, n));
    });

    // One launch for all three, so that the GPU runs short of tiles only once.
    const auto grid = tw::grid(3, tw::ceil_div(inner, cfg.block_T), tw::ceil_div(width, cfg.block_N));
    tw::launch(scheduled(grid, cfg), cfg.threads, [&](tw::Index which, tw::Index i, tw::Index n) {
      auto outside = tw::shared<T>(cfg.block_K, cfg.block_N).named("x or dout");
      auto dw = zeros();
      tw::pipelined(tw::ceil_div(tokens, cfg.block_K), cfg.stages, [&](tw::Index k) {
        const auto d = tw::shared(inside(which, tile(k, cfg.block_K), tile(i, cfg.block_T))).named("gradient");
        tw::when(
            which == hidden, [&] { tw::copy(io.dout.tile(k, n), outside); },
            [&] { tw::copy(io.x.tile(k, n), outside); });
        tw::gemm(tw::transpose(d), outside, dw);
      });
      const auto result = tw::fragment(tw::cast<T>(dw));
      tw::when(which == dgate, [&] { tw::copy(result, io.dw_gate.tile(i, n)); });
      tw::when(which == dup, [&] { tw::copy(result, io.dw_up.tile(i, n)); });
      tw::when(which == hidden, [&] { tw::copy(tw::transpose(result), io.dw_down.tile(n, i)); });
    });
  }

  static Config configure(const tw::Variant&, const tw::Target& target) { return product_defaults(target); }
  static tw::Space<Config> space(const tw::Variant&, const tw::Target& target) {
    return tw::Space(product_choices(target));
  }
  static constexpr auto reference = gated_mlp_bwd_reference;
  static constexpr auto prepare = gated_mlp_bwd_prepare;
};

}  // namespace

tw::Kernel gated_mlp_bwd() { return tw::describe<GatedMlpBackward>("gated_mlp_bwd", "The gradients of gated_mlp_fwd"); }

}  // namespace kernels
