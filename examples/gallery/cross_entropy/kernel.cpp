// lse = log Σ exp(logits),  loss = lse − logits[label],  dlogits = exp(logits − lse) − onehot(label)
#include <cmath>

#include "operators/common/exact/matrix.h"
#include "tilewright/tilewright.h"

namespace gallery {
namespace {

struct CrossEntropy {
  using Types = tw::Types<tw::bf16, tw::f16, tw::f32>;
  using T = tw::Dynamic<"T", 7>;
  using V = tw::Static<"V", 128256>;

  struct Config {
    int block_T = 1, block_V = 8192, stages = 1, threads = 256;
    TW_FIELDS(block_T, block_V, stages, threads);
  };

  template <tw::Element E> struct Args {
    tw::In<E, T, V> logits;
    tw::In<tw::i32, T> labels;
    tw::Out<tw::f32, T> loss, lse;
    tw::Optional<tw::Out<E, T, V>> dlogits;
    TW_FIELDS(logits, labels, loss, lse, dlogits);
  };

  template <tw::Element E> static void define(Args<E> io, Config cfg) {
    const int words = io.logits.extent(V{});
    tw::launch(tw::tiles(io.logits, cfg.block_T), cfg.threads, [&](tw::Index block) {
      const tw::Range rows = tw::range(block * cfg.block_T, cfg.block_T);
      // The peak starts finite, so that a run of masked words gives no NaN.
      auto peak = tw::fragment<tw::f32>(cfg.block_T).filled(-1e30F);
      auto total = tw::fragment<tw::f32>(cfg.block_T).zeroed();
      tw::pipelined(tw::steps(0, words, cfg.block_V), cfg.stages, [&](tw::Index first) {
        const auto loaded = tw::fragment(io.logits(rows, tw::range(first, cfg.block_V)));
        const auto x = tw::fragment(tw::select(first + tw::column_index() < words, loaded, -INFINITY));
        const auto next = tw::fragment(tw::max(peak, tw::reduce_max(x, 1)));
        total = total * tw::exp(peak - next) + tw::reduce_sum(tw::exp(x - next.along(1)), 1);
        peak = next;
      });

      const auto labels = tw::fragment(io.labels(rows));
      const auto counts = labels >= 0 && labels < words;
      const auto chosen = io.logits(block * cfg.block_T + tw::indices(cfg.block_T), labels);
      tw::copy(tw::select(counts, peak - chosen + tw::log(total), 0), io.loss(rows));
      tw::copy(peak + tw::log(total), io.lse(rows));
      if (!io.dlogits) return;

      tw::pipelined(tw::steps(0, words, cfg.block_V), cfg.stages, [&](tw::Index first) {
        const tw::Range columns = tw::range(first, cfg.block_V);
        const auto p =
            tw::exp(tw::fragment(io.logits(rows, columns)) - peak.along(1)) * tw::fragment(1 / total).along(1);
        const auto onehot = tw::select(first + tw::column_index() == labels.along(1), 1.0, 0.0);
        tw::copy(tw::cast<E>(tw::select(counts.along(1), p - onehot, 0)), io.dlogits(rows, columns));
      });
    });
  }

  static tw::Space<Config> space(const tw::Variant&, const tw::Target&) {
    return tw::Space<Config>()
        .vary(&Config::block_T, {1, 4})
        .vary(&Config::block_V, {1024, 2048, 4096, 8192, 16384, 32768})
        .vary(&Config::threads, {128, 256, 512, 1024})
        .require("each thread should hold 16 to 64 elements",
                 [](const Config& c) {
                   const int each = c.block_T * c.block_V / c.threads;
                   return each >= 16 && each <= (c.threads < 1024 ? 64 : 32);
                 })
        .vary(&Config::stages, {1, 3})
        .require("a stage should be small",
                 [](const Config& c) { return c.stages < 2 || c.block_T * c.block_V <= 4096; });
  }

  static void reference(tw::ExactArgs& args) {
    using namespace kernels::exact;
    const Matrix logits(args["logits"]);
    for (int64_t t = 0; t < logits.rows(); ++t) {
      const double lse = log_sum_exp(logits.columns(), [&](int64_t v) { return logits(t, v); });
      args["lse"](t) = lse;
      const auto label = static_cast<int64_t>(args["labels"](t));
      if (label < 0 || label >= logits.columns()) continue;
      args["loss"](t) = lse - logits(t, label);
      if (!args.has("dlogits")) continue;
      Matrix(args["dlogits"]).slice(t, 1).fill([&](int64_t, int64_t v) {
        return std::exp(logits(t, v) - lse) - (v == label ? 1 : 0);
      });
    }
  }

  /// Of every five rows, one is ignored, one has its label last, and one has its first half masked.
  static void prepare(tw::SampleArgs& args) {
    const std::int64_t words = args.problem["V"];
    tw::HostTensor &logits = args["logits"], &labels = args["labels"];
    for (std::int64_t t = 0; t < labels.size(); ++t) {
      labels.set(t, static_cast<double>(args.random() % words));
      if (t % 5 == 1) labels.set(t, -100);
      if (t % 5 == 2 || t % 5 == 3) labels.set(t, static_cast<double>(words - 1));
      for (std::int64_t v = 0; t % 5 == 3 && v < words / 2; ++v) logits.set(t * words + v, -INFINITY);
    }
  }
};

}  // namespace

tw::Kernel cross_entropy() {
  return tw::describe<CrossEntropy>("cross_entropy", "Softmax cross-entropy of each row, and its gradient");
}

}  // namespace gallery
