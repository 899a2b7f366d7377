// Lesson 4: a pipelined GEMM with an epilogue. It computes y = relu(x·wᵀ + bias).
//
// One source serves both targets. On sm_90a the loop becomes TMA loads in a producer warp, a ring of buffers and
// wgmma; on sm_80, cp.async and mma.sync.
//
//   build/bin/lesson_4 check linear_relu
//   build/bin/lesson_4 check linear_relu --arch sm_80 --set stages=2
//   build/bin/lesson_4 compile linear_relu
//   build/bin/lesson_4 explain linear_relu -o linear_relu.html
#include <tilewright/main.h>
#include <tilewright/tilewright.h>

#include <algorithm>

namespace {

using T = tw::Dynamic<"T", 130>;
using N = tw::Static<"N", 136>;
using K = tw::Static<"K", 200>;

struct LinearRelu {
  struct Config {
    int block_T = 128, block_N = 64, block_K = 64, stages = 3, threads = 256;
    TW_FIELDS(block_T, block_N, block_K, stages, threads)
  };

  template <tw::Element E> struct Args {
    tw::In<E, T, K> x;
    tw::In<E, N, K> w;
    tw::In<E, N> bias;
    tw::Out<E, T, N> y;
    TW_FIELDS(x, w, bias, y)
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const int steps = tw::ceil_div(io.x.extent(K{}), cfg.block_K);
    const auto grid = tw::tiles(io.y, cfg.block_T, cfg.block_N);
    tw::launch(grid, cfg.threads, [&](tw::Index m, tw::Index n) {
      const auto x = tw::shared<E>(cfg.block_T, cfg.block_K).named("x");
      const auto w = tw::shared<E>(cfg.block_N, cfg.block_K).named("w");
      auto sum = tw::fragment<tw::f32>(cfg.block_T, cfg.block_N).zeroed();

      // This means the same as tw::loop. The compiler gives x and w a slot for each
      // stage, and runs the copies that far ahead of the gemm.
      tw::pipelined(steps, cfg.stages, [&](tw::Index k) {
        tw::copy(io.x.tile(m, k), x);
        tw::copy(io.w.tile(n, k), w);
        tw::gemm(x, tw::transpose(w), sum);
      });

      // The sums are still in registers, so the epilogue is one more expression.
      const auto bias = io.bias(tw::range(n * cfg.block_N, cfg.block_N));
      tw::copy(tw::cast<E>(tw::max(sum + bias.along(0), 0)), io.y.tile(m, n));
    });
  }

  static void reference(tw::ExactArgs& args) {
    const tw::ExactTensor &x = args["x"], &w = args["w"];
    const std::int64_t depth = args.problem["K"];
    for (int t = 0; t < args.problem["T"]; ++t) {
      for (int n = 0; n < args.problem["N"]; ++n) {
        double sum = args["bias"](n);
        for (int k = 0; k < depth; ++k) sum += x(t, k) * w(n, k);
        args["y"](t, n) = std::max(sum, 0.0);
      }
    }
  }
};

}  // namespace

int main(int argc, char** argv) { return tw::main(argc, argv, {tw::describe<LinearRelu>("linear_relu")}); }
