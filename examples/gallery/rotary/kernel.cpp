// Each head's halves (a, b) become (a·cos − b·sin, b·cos + a·sin), at the angles of the token's position
#include <algorithm>

#include "tilewright/tilewright.h"

namespace gallery {
namespace {

struct Rotary {
  using Types = tw::Types<tw::bf16, tw::f16, tw::f32>;
  using T = tw::Dynamic<"T", 37>;
  using P = tw::Dynamic<"P", 50>;
  using HQ = tw::Static<"HQ", 12>;
  using H = tw::Static<"H", 3>;
  using D = tw::Static<"D", 128>;
  using R = tw::Static<"R", 64>;

  struct Config {
    int block_T = 1, stages = 1, threads = 128;
    TW_FIELDS(block_T, stages, threads);
  };

  template <tw::Element E> struct Args {
    tw::In<E, T, HQ, D> q;
    tw::In<E, T, H, D> k;
    tw::In<tw::i32, T> positions;
    tw::In<tw::f32, P, R> cos, sin;
    tw::Out<E, T, HQ, D> q_out;
    tw::Out<E, T, H, D> k_out;
    TW_FIELDS(q, k, positions, cos, sin, q_out, k_out);
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const int half = io.cos.extent(R{});
    const int rest = io.q.extent(D{}) - 2 * half;
    tw::require(rest >= 0, "R must be at most half of D");
    const tw::Range low = tw::range(0, half), high = tw::range(half, half);
    tw::launch(tw::tiles(io.q, cfg.block_T), cfg.threads, [&](tw::Index block) {
      tw::pipelined(cfg.block_T, cfg.stages, [&](tw::Index i) {
        const tw::Index t = block * cfg.block_T + i;
        const auto rotate = [&](const auto& x, const auto& y) {
          const auto a = tw::fragment(x(t, tw::all, low));
          const auto b = tw::fragment(x(t, tw::all, high));
          const auto cos = tw::fragment(io.cos(io.positions(t), tw::all)).along(0);
          const auto sin = tw::fragment(io.sin(io.positions(t), tw::all)).along(0);
          tw::copy(tw::cast<E>(a * cos - b * sin), y(t, tw::all, low));
          tw::copy(tw::cast<E>(b * cos + a * sin), y(t, tw::all, high));
          if (rest == 0) return;
          const tw::Range unturned = tw::range(2 * half, rest);
          tw::copy(x(t, tw::all, unturned), y(t, tw::all, unturned));
        };
        rotate(io.q, io.q_out);
        rotate(io.k, io.k_out);
      });
    });
  }

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) {
    return tw::Space<Config>()
        .vary(&Config::block_T, {1, 2, 4, 16})
        .vary(&Config::stages, {1, 2, 4})
        .vary(&Config::threads, {64, 128, 256})
        .require("more stages than tokens", [](const Config& c) { return c.stages <= c.block_T; });
  }

  static void reference(tw::ExactArgs& args) {
    const tw::ExactTensor &positions = args["positions"], &cos = args["cos"], &sin = args["sin"];
    const std::int64_t half = args.problem["R"];
    const auto rotate = [&](const tw::ExactTensor& x, tw::ExactTensor& y) {
      y = x;
      for (std::int64_t t = 0; t < x.shape()[0]; ++t) {
        const auto p = static_cast<std::int64_t>(positions(t));
        for (std::int64_t h = 0; h < x.shape()[1]; ++h) {
          for (std::int64_t r = 0; r < half; ++r) {
            y(t, h, r) = x(t, h, r) * cos(p, r) - x(t, h, half + r) * sin(p, r);
            y(t, h, half + r) = x(t, h, half + r) * cos(p, r) + x(t, h, r) * sin(p, r);
          }
        }
      }
    };
    rotate(args["q"], args["q_out"]);
    rotate(args["k"], args["k_out"]);
  }

  static void prepare(tw::SampleArgs& args) {
    tw::HostTensor& positions = args["positions"];
    const std::int64_t count = std::max<std::int64_t>(args.problem["P"], 1);
    for (std::int64_t t = 0; t < positions.size(); ++t) positions.set(t, static_cast<double>(args.random() % count));
  }
};

}  // namespace

tw::Kernel rotary() { return tw::describe<Rotary>("rotary", "Rotary position embedding of queries and keys"); }

}  // namespace gallery
