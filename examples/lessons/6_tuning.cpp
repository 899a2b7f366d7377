// Lesson 6: tuning. A space says which configurations to try; the tuner checks each, times it, and stores the times.
//
//   build/bin/lesson_6 list row_max                           the space
//   build/bin/lesson_6 check row_max --all                    every configuration must be right
//   build/bin/lesson_6 tune row_max --set T=1024..4096        one sweep for each doubling of T
//   build/bin/lesson_6 explain row_max -o row_max.html        plots time against each parameter
//
// From then on `run`, `export` and tw::Launcher take the winner of the nearest length, and never tune or compile for
// a new one. Without a GPU, `tune` ranks by an estimate and stores nothing.
#include <tilewright/main.h>
#include <tilewright/tilewright.h>

#include <algorithm>
#include <cmath>

namespace {

using T = tw::Dynamic<"T", 50>;
using D = tw::Static<"D", 1024>;

struct RowMax {
  struct Config {
    int block_T = 4, block_D = 256, stages = 0, threads = 128;
    TW_FIELDS(block_T, block_D, stages, threads)
  };

  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::Out<tw::f32, T> peak;
    TW_FIELDS(x, peak)
  };

  // What runs before anything is tuned. It may depend on whatever is compiled in.
  static Config configure(const tw::Variant& variant, const tw::Target&) {
    return {.block_D = std::min(variant["D"], 256)};
  }

  // A product of values, thinned by constraints. There is no need to rule out what does not fit in shared memory:
  // the compiler refuses that, and the tuner moves on. Parameters are plain integers, so a sweep runs no C++ compiler.
  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) {
    return tw::Space<Config>()
        .vary(&Config::block_T, {4, 16})
        .vary(&Config::block_D, {256, 1024})
        .vary(&Config::stages, {0, 3})
        .vary(&Config::threads, {128, 256})
        .require("a thread would hold more than 32 elements",
                 [](const Config& c) { return c.block_T * c.block_D <= 32 * c.threads; });
  }

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    tw::launch(tw::tiles(io.x, cfg.block_T), cfg.threads, [&](tw::Index m) {
      const tw::Range rows = tw::range(m * cfg.block_T, cfg.block_T);
      auto peaks = tw::fragment<tw::f32>(cfg.block_T, cfg.block_D).filled(-INFINITY);
      tw::pipelined(tw::steps(0, io.x.extent(D{}), cfg.block_D), cfg.stages, [&](tw::Index d) {
        peaks = tw::max(peaks, tw::fragment(io.x(rows, tw::range(d, cfg.block_D)).outside(-INFINITY)));
      });
      tw::copy(tw::reduce_max(peaks, 1), io.peak(rows));
    });
  }

  // With no `reference`, checks compare with the tile interpreter, which runs `define` as it is written.
};

}  // namespace

int main(int argc, char** argv) { return tw::main(argc, argv, {tw::describe<RowMax>("row_max")}); }
