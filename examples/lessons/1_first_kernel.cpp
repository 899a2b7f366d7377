// Lesson 1: a first kernel. It computes y = silu(x + bias) * scale.
//
//   build/bin/lesson_1 list bias_silu                     its tensors, scalars and parameters
//   build/bin/lesson_1 check bias_silu                    runs it, on the GPU or else in the simulator
//   build/bin/lesson_1 check bias_silu --set T=3 --set D=1001 --set dtype=f16
//   build/bin/lesson_1 compile bias_silu                  prints the PTX
#include <tilewright/main.h>
#include <tilewright/tilewright.h>

#include <cmath>

namespace {

// An extent has a name and an example value. A dynamic one is given at launch, so a new length compiles nothing.
// A static one is compiled in, which lets the compiler prove alignment and use wide loads.
using T = tw::Dynamic<"T", 100>;
using D = tw::Static<"D", 256>;

struct BiasSilu {
  // What may change speed but not the result. `--set block_T=16` changes one.
  struct Config {
    int block_T = 8, block_D = 128, threads = 128;
    TW_FIELDS(block_T, block_D, threads)
  };

  // E is the element type: bf16 or f16. Callers' shapes are checked against the extents.
  template <tw::Element E> struct Args {
    tw::In<E, T, D> x;
    tw::In<E, D> bias;
    tw::Out<E, T, D> y;
    tw::Number<tw::f32> scale = 1.0;
    TW_FIELDS(x, bias, y, scale)
  };

  // This function runs on the host and records a program. It speaks of whole tiles, never of single threads.
  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    // One block for each tile of y. m and n say which.
    tw::launch(tw::tiles(io.y, cfg.block_T, cfg.block_D), cfg.threads, [&](tw::Index m, tw::Index n) {
      // There are no masks to write: past a tensor's edge, loads give 0 and stores are dropped.
      const tw::Range rows = tw::range(m * cfg.block_T, cfg.block_T);
      const tw::Range columns = tw::range(n * cfg.block_D, cfg.block_D);
      // A fragment is a tile in registers. along(0) repeats the bias down the rows. Arithmetic is in f32.
      const auto z = tw::fragment(io.x(rows, columns) + io.bias(columns).along(0));
      // Narrowing is explicit. Without the cast, this line does not compile.
      tw::copy(tw::cast<E>(z * tw::sigmoid(z) * io.scale), io.y(rows, columns));
    });
  }

  // The same function in plain float64, for `check` to compare with.
  static void reference(tw::ExactArgs& args) {
    for (int t = 0; t < args.problem["T"]; ++t) {
      for (int d = 0; d < args.problem["D"]; ++d) {
        const double z = args["x"](t, d) + args["bias"](d);
        args["y"](t, d) = z / (1 + std::exp(-z)) * args.problem.scalars.at("scale");
      }
    }
  }
};

}  // namespace

// This line gives the program every command.
int main(int argc, char** argv) { return tw::main(argc, argv, {tw::describe<BiasSilu>("bias_silu")}); }
