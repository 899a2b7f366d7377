// Lesson 2: reductions and loops. A softmax over rows of any length, which reads each row twice.
//
//   build/bin/lesson_2 check softmax
//   build/bin/lesson_2 check softmax --set D=5 --set T=1
#include <tilewright/main.h>
#include <tilewright/tilewright.h>

#include <cmath>

namespace {

using T = tw::Dynamic<"T", 10>;
using D = tw::Static<"D", 1000>;

struct Softmax {
  struct Config {
    int block_T = 4, block_D = 256, threads = 128;
    TW_FIELDS(block_T, block_D, threads)
  };

  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::Out<E, T, D> y;
    TW_FIELDS(x, y)
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    // A static extent is an ordinary C++ integer.
    const int pieces = tw::ceil_div(io.x.extent(D{}), cfg.block_D);

    tw::launch(tw::tiles(io.x, cfg.block_T), cfg.threads, [&](tw::Index m) {
      const tw::Range rows = tw::range(m * cfg.block_T, cfg.block_T);
      const auto columns = [&](tw::Index n) { return tw::range(n * cfg.block_D, cfg.block_D); };

      // Fragments that are declared outside a loop carry values from trip to trip.
      auto peak = tw::fragment<tw::f32>(cfg.block_T).filled(-INFINITY);
      auto total = tw::fragment<tw::f32>(cfg.block_T).zeroed();

      // tw::loop runs on the device. A C++ `for` would record its body once for each trip.
      tw::loop(pieces, [&](tw::Index n) {
        // A 0 past the row's end would count as a score. exp(-infinity) adds nothing.
        const auto x = tw::fragment(io.x(rows, columns(n)).outside(-INFINITY));
        // Folding axis 1 away leaves a value for each row, and along(1) spreads it back.
        const auto next = tw::fragment(tw::max(peak, tw::reduce_max(x, 1)));
        total = total * tw::exp(peak - next) + tw::reduce_sum(tw::exp(x - next.along(1)), 1);
        peak = next;
      });

      tw::loop(pieces, [&](tw::Index n) {
        const auto weights = tw::exp(io.x(rows, columns(n)) - peak.along(1));
        tw::copy(tw::cast<E>(weights / total.along(1)), io.y(rows, columns(n)));
      });
    });
  }

  static void reference(tw::ExactArgs& args) {
    for (int t = 0; t < args.problem["T"]; ++t) {
      double total = 0;
      for (int d = 0; d < args.problem["D"]; ++d) total += std::exp(args["x"](t, d));
      for (int d = 0; d < args.problem["D"]; ++d) args["y"](t, d) = std::exp(args["x"](t, d)) / total;
    }
  }
};

}  // namespace

int main(int argc, char** argv) { return tw::main(argc, argv, {tw::describe<Softmax>("softmax")}); }
