#include "tests/runtime/toys.h"

#include "tilewright/tilewright.h"

namespace toys {
namespace {

using T = tw::Dynamic<"T", 37>;
using D = tw::Static<"D", 32>;
using N = tw::Dynamic<"N", 3>;

struct Affine {
  struct Config {
    int block_T = 4, threads = 32;
    TW_FIELDS(block_T, threads)
  };
  using Types = tw::Types<tw::bf16, tw::f32>;

  template <tw::Element E, tw::Element W> struct Args {
    tw::In<E, T, D> x;
    tw::Optional<tw::In<W, D>> bias;
    tw::Optional<tw::In<tw::i32, tw::Plus<N, 1>>> starts;
    tw::Out<E, T, D> y;
    tw::Optional<tw::Out<W, D>> bias_copy = tw::With{"bias"};
    tw::Number<tw::f32> scale = 2.0;
    tw::Option lazy = 0;
    TW_FIELDS(x, bias, starts, y, bias_copy, scale, lazy)
  };

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) {
    return tw::Space<Config>()
        .vary(&Config::block_T, {1, 4, 16, 64})
        .vary(&Config::threads, {32, 64})
        .require("a thread has no element", [](const Config& c) { return c.block_T * 32 >= c.threads; });
  }

  template <tw::Element E, tw::Element W> static void define(Args<E, W> io, Config cfg) {
    const tw::Index tokens = io.x.extent(T{});
    tw::require(tokens < 1000, "T must be below 1000");
    tw::refuse_unless(cfg.block_T <= 16, "block_T is at most 16");
    tw::launch(tw::tiles(io.x, cfg.block_T), cfg.threads, [&](tw::Index block) {
      const tw::Range rows = tw::range(block * cfg.block_T, cfg.block_T);
      const auto x = tw::fragment(tw::cast<tw::f32>(io.x(rows, tw::all)));
      auto y = tw::fragment(x * io.scale);
      if (io.bias) y += io.bias(tw::all).along(0);
      if (io.lazy.value() == cfg.block_T) y = tw::select(block * cfg.block_T + tw::row_index() == tokens - 1, x, y);
      tw::copy(tw::cast<E>(y), io.y(rows, tw::all));
    });
    if (!io.bias_copy) return;
    tw::launch(tw::grid(1), cfg.threads, [&](tw::Index) { tw::copy(io.bias(tw::all), io.bias_copy(tw::all)); });
  }

  static void reference(tw::ExactArgs& args) {
    for (std::int64_t t = 0; t < args.problem["T"]; ++t) {
      for (std::int64_t d = 0; d < args.problem["D"]; ++d) {
        args["y"](t, d) = args.problem.scalars["scale"] * args["x"](t, d) + (args.has("bias") ? args["bias"](d) : 0);
      }
    }
    if (args.has("bias")) args["bias_copy"] = args["bias"];
  }
};

struct Accumulate {
  struct Config {
    int block_T = 4;
    TW_FIELDS(block_T)
  };
  using Types = tw::Types<tw::f32>;

  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::InOut<E, T, D> total;
    TW_FIELDS(x, total)
  };

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) {
    return tw::Space<Config>().vary(&Config::block_T, {2, 4, 8});
  }

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const auto doubled = tw::workspace<E>("doubled", {io.x.extent(T{}), io.x.extent(D{})});
    tw::launch(tw::tiles(io.x, cfg.block_T), 32, [&](tw::Index block) {
      const tw::Range rows = tw::range(block * cfg.block_T, cfg.block_T);
      tw::copy(io.x(rows, tw::all) * 2, doubled(rows, tw::all));
    });
    tw::launch(tw::tiles(io.x, cfg.block_T), 32, [&](tw::Index block) {
      const tw::Range rows = tw::range(block * cfg.block_T, cfg.block_T);
      tw::copy(io.total(rows, tw::all) + doubled(rows, tw::all), io.total(rows, tw::all));
    });
  }
};

struct RowSums {
  struct Config {
    int block_T = 4;
    TW_FIELDS(block_T)
  };
  using Types = tw::Types<tw::f32>;

  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::Out<E, N> sums;
    tw::Optional<tw::Out<E, tw::Dynamic<"M", 1>>> spare;
    TW_FIELDS(x, sums, spare)
  };

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) { return tw::Space<Config>(); }

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    tw::launch(tw::tiles(io.x, cfg.block_T), 32, [&](tw::Index block) {
      const tw::Range rows = tw::range(block * cfg.block_T, cfg.block_T);
      tw::copy(tw::reduce_sum(tw::fragment(io.x(rows, tw::all)), 1), io.sums(rows));
    });
  }
};

}  // namespace

tw::Kernel affine() { return tw::describe<Affine>("affine"); }
tw::Kernel accumulate() { return tw::describe<Accumulate>("accumulate"); }
tw::Kernel row_sums() { return tw::describe<RowSums>("row_sums"); }

tw::HostTensor counting(tw::DType type, const tw::Shape& shape) {
  tw::HostTensor tensor(type, shape);
  for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, static_cast<double>(i % 64));
  return tensor;
}

}  // namespace toys
