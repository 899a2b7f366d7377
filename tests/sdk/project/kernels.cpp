#include <tilewright/main.h>
#include <tilewright/tilewright.h>

using T = tw::Dynamic<"T", 100>;
using D = tw::Static<"D", 96>;

struct Relu {
  struct Config {
    int block_T = 8, threads = 128;
    TW_FIELDS(block_T, threads)
  };

  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::Out<E, T, D> y;
    TW_FIELDS(x, y)
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    tw::launch(tw::tiles(io.y, cfg.block_T), cfg.threads, [&](tw::Index m) {
      const tw::Range rows = tw::range(m * cfg.block_T, cfg.block_T);
      tw::copy(tw::cast<E>(tw::max(io.x(rows, tw::all), 0.0F)), io.y(rows, tw::all));
    });
  }
};

int main(int argc, char** argv) { return tw::main(argc, argv, {tw::describe<Relu>("relu")}); }
