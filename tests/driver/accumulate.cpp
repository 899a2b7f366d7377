#include "tests/driver/accumulate.h"

#include "tilewright/tilewright.h"

namespace test_driver {
namespace {

using T = tw::Dynamic<"T", 1024>;
using D = tw::Static<"D", 4>;

struct Accumulate {
  using Types = tw::Types<tw::f32>;

  struct Config {
    int block_T = 32, stages = 1, threads = 32, flaw = none;
    TW_FIELDS(block_T, stages, threads, flaw)
  };

  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::InOut<E, T, D> total;
    TW_FIELDS(x, total)
  };

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) {
    return tw::Space<Config>()
        .vary(&Config::block_T, {32, 64, 128})
        .vary(&Config::stages, {0, 1})
        .vary(&Config::threads, {32, 64})
        .require("a thread needs a row", [](const Config& c) { return c.threads <= c.block_T; })
        .include(tw::Space(Config{.block_T = 128})
                     .vary(&Config::flaw, {skips_work, skips_work_when_large, never_ends, faults}));
  }

  template <tw::Element E> static void define(Args<E> io, Config c) {
    const tw::Index tiles = tw::ceil_div(io.x.extent(T{}), c.block_T);
    const tw::Index blocks = c.flaw == skips_work              ? tw::Index(1)
                             : c.flaw == skips_work_when_large ? tw::Index(tw::min(tiles, 4))
                                                               : tiles;
    tw::launch(tw::grid(blocks), c.threads, [&](tw::Index block) {
      // Blocks that all write the first tile race, which the test driver reports as a fault.
      const auto rows = tw::range(c.flaw == faults ? tw::Index(0) : tw::Index(block * c.block_T), c.block_T);
      const auto add = [&] { tw::copy(io.total(rows, tw::all) + io.x(rows, tw::all), io.total(rows, tw::all)); };
      if (c.flaw == never_ends) {
        tw::loop(1 << 30, [&](tw::Index) { add(); });
      } else {
        add();
      }
    });
  }

  static void reference(tw::ExactArgs& args) {
    const auto total = args["total"].values();
    for (std::size_t i = 0; i < total.size(); ++i) total[i] += args["x"].values()[i];
  }
};

struct Thrice {
  struct Config {
    Accumulate::Config first, second;
    int block_T = 32;
    TW_FIELDS(first, second, block_T)
  };

  static tw::Space<Config> space(const tw::Variant& variant, const tw::Target& target) {
    return tw::Space<Config>()
        .vary(&Config::block_T, {32, 64, 128})
        .part(&Config::first, Accumulate::space(variant, target))
        .part(&Config::second, Accumulate::space(variant, target));
  }

  using Types = Accumulate::Types;
  template <tw::Element E> using Args = Accumulate::Args<E>;

  template <tw::Element E> static void define(Args<E> io, Config c) {
    Accumulate::define(io, c.first);
    Accumulate::define(io, c.second);
    Accumulate::define(io, {.block_T = c.block_T});
  }

  static void reference(tw::ExactArgs& args) {
    for (int launch = 0; launch < 3; ++launch) Accumulate::reference(args);
  }
};

}  // namespace

tw::Kernel accumulate() { return tw::describe<Accumulate>("accumulate"); }
tw::Kernel thrice() { return tw::describe<Thrice>("thrice"); }

}  // namespace test_driver
