// Lesson 7: exporting to C and to PyTorch. An export holds PTX and a C launcher, and needs only the CUDA driver.
//
//   build/bin/lesson_7 export swiglu --set dtype=f32,bf16 --arch sm_90a --arch sm_80 -o swiglu
//   cc -std=c99 -I swiglu -c examples/lessons/7_export_caller.c swiglu/swiglu.c
//   ./run python examples/lessons/7_export_caller.py swiglu
//
// Types and static extents select a compiled variant, so list all that you need. Dynamic extents are free.
// CMakeLists.txt in this folder makes the same export during the build.
#include <tilewright/main.h>
#include <tilewright/tilewright.h>

namespace {

using T = tw::Dynamic<"T", 100>;
using D = tw::Static<"D", 512>;

struct Swiglu {
  struct Config {
    int block_T = 4, threads = 128;
    TW_FIELDS(block_T, threads)
  };

  using Types = tw::Types<tw::f32, tw::bf16>;

  // These names become the members of `swiglu_args` in C, and the keywords in Python.
  template <tw::Element E> struct Args {
    tw::In<E, T, D> gate, up;
    tw::Out<E, T, D> out;
    TW_FIELDS(gate, up, out)
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    tw::launch(tw::tiles(io.out, cfg.block_T), cfg.threads, [&](tw::Index m) {
      const tw::Range rows = tw::range(m * cfg.block_T, cfg.block_T);
      const auto gate = tw::fragment(io.gate(rows, tw::all));
      tw::copy(tw::cast<E>(gate * tw::sigmoid(gate) * io.up(rows, tw::all)), io.out(rows, tw::all));
    });
  }
};

}  // namespace

int main(int argc, char** argv) {
  return tw::main(argc, argv, {tw::describe<Swiglu>("swiglu", "out = silu(gate) * up")});
}
