// The backward pass of attention. With P = exp(scale·q·kᵀ − lse), which is 0 where a query does not see a key:
//
//   δ = rowsum(dout∘o)    dS = P∘(dout·vᵀ − δ)    dv = Pᵀ·dout    dk = scale·dSᵀ·q    dq = scale·dS·k
//
// One launch holds a tile of keys with their gradients, and walks the queries of all the group's heads. It can add each
// trip's share of dq to a sum in memory, which makes five products in all, but adds in no set order. For the same bits
// every time, another launch holds a tile of queries and computes P and dS again, which makes seven.
#include <bit>
#include <numbers>
#include <numeric>
#include <optional>

#include "operators/attention/arguments.h"
#include "operators/attention/attention_bwd/space.h"
#include "operators/attention/references.h"

namespace kernels {
namespace {

using namespace attention;

template <tw::Element E> struct Arguments {
  tw::In<E, B, TQ, HQ, D> dout, q;
  tw::In<E, B, TK, H, D> k, v;
  tw::In<E, B, TQ, HQ, D> o;
  tw::In<tw::f32, B, TQ, HQ> lse;
  Offsets cu_seqlens, cu_seqlens_k;
  tw::Option causal = 1, window = 0, deterministic = 1;
  tw::Number<tw::f32> scale = usual_scale;
  tw::Out<E, B, TQ, HQ, D> dq;
  tw::Out<E, B, TK, H, D> dk, dv;
  TW_FIELDS(dout, q, k, v, o, lse, cu_seqlens, cu_seqlens_k, causal, window, deterministic, scale, dq, dk, dv);
};

template <tw::Element E> class Backward {
 public:
  explicit Backward(const Arguments<E>& io)
      : io_(io),
        batch_(batch_of(io)),
        heads_(io.q.extent(HQ{})),
        width_(backward_width(io.q.extent(D{}), io.deterministic.value() == 0)),
        bias_(row_of_each_head("bias")),
        delta_(row_of_each_head("δ")) {}

  void record(const BackwardConfig& cfg) {
    const int deterministic = io_.deterministic.value();
    tw::require(deterministic == 0 || deterministic == 1, "deterministic must be 0 or 1");
    if (deterministic == 0) dq_sum_ = tw::workspace<tw::f32>("dq", {batch_.size, heads_, batch_.queries, width_});

    for_each_strip([&](tw::Index b, tw::Range queries, tw::Index head) {
      const auto delta = tw::reduce_sum(rows_of(io_.dout, b, queries, head) * rows_of(io_.o, b, queries, head), 1);
      tw::copy(delta, delta_(b, head, queries));
      tw::copy(io_.lse(b, queries, head) * -std::numbers::log2e, bias_(b, head, queries));
      if (dq_sum_) tw::copy(0.0, (*dq_sum_)(b, head, queries, tw::all));
    });
    for_each_tile(batch_, {.of = Tiling::Of::Keys, .size = cfg.block_S, .threads = cfg.threads},
                  [&](const Tile& tile) { walk_queries(tile, cfg); });
    if (dq_sum_) {
      for_each_strip([&](tw::Index b, tw::Range queries, tw::Index head) {
        tw::copy(scaled((*dq_sum_)(b, head, queries, tw::all)), rows_of(io_.dq, b, queries, head));
      });
    } else {
      const Tiling tiling{Tiling::Of::Queries, cfg.dq.block_T, batch_.group, cfg.dq.threads};
      for_each_tile(batch_, tiling, [&](const Tile& tile) { walk_keys(tile, cfg.dq); });
    }
  }

 private:
  /// Floats in a load of 16 bytes.
  static constexpr int vector = 4;

  [[nodiscard]] tw::Workspace<tw::f32, 3> row_of_each_head(const char* name) const {
    return tw::workspace<tw::f32>(name, {batch_.size, heads_, tw::ceil_div(batch_.queries, vector) * vector});
  }
  [[nodiscard]] auto rows_of(const auto& tensor, tw::Index b, tw::Range tokens, tw::Index head) const {
    return tensor(b, tokens, head, tw::range(0, width_));
  }
  [[nodiscard]] auto scaled(const auto& sum) const { return tw::cast<E>(sum * io_.scale); }
  [[nodiscard]] auto weights_of(const auto& scores, const auto& bias) const {
    return tw::exp2(scores * (io_.scale * std::numbers::log2e) + bias);
  }

  /// Where two warpgroups each take half of a buffer's columns, the second half must start a panel or lie in one.
  [[nodiscard]] tw::Shared<E> halved_if(bool is_halved, const tw::Shared<E>& buffer) const {
    const bool is_odd = width_ % 32 == 0 && !std::has_single_bit(static_cast<unsigned>(width_));
    return is_halved && is_odd ? buffer.swizzled(std::gcd(128, width_)) : buffer;
  }

  /// Computed as its transpose, dq enters its buffer with no bank conflicts. Its columns are then the tensor cores'
  /// rows.
  [[nodiscard]] bool transposes_dq(const BackwardConfig& cfg) const { return cfg.staged != 0 && width_ % 64 == 0; }

  /// A launch that only passes over memory.
  void for_each_strip(const std::function<void(tw::Index, tw::Range, tw::Index)>& body) const {
    constexpr int size = 32;
    tw::launch(tw::grid(batch_.size, tw::ceil_div(batch_.queries, size), heads_), width_ <= 64 ? 128 : 256,
               [&](tw::Index b, tw::Index strip, tw::Index head) { body(b, tw::range(strip * size, size), head); });
  }

  /// The scores are transposed here, so that they are the left operands of the products with `dout` and `q`. A query
  /// past the sequence's end loads as zeros, and so adds nothing.
  void walk_queries(const Tile& tile, const BackwardConfig& cfg) const {
    const Sequence& sequence = tile.sequence;
    const tw::Range keys = sequence.keys(tile.first, cfg.block_S);
    const auto k = halved_if(dq_sum_.has_value(), tw::shared(rows_of(io_.k, tile.b, keys, tile.h)).named("k"));
    const auto v = tw::shared(rows_of(io_.v, tile.b, keys, tile.h)).named("v");
    auto dk = tw::fragment<tw::f32>(cfg.block_S, width_).zeroed();
    auto dv = tw::fragment<tw::f32>(cfg.block_S, width_).zeroed();

    const auto [first, end] = sequence.queries_that_see(tile.first, cfg.block_S);
    const tw::Index begin = sequence.packed ? first : first / vector * vector;
    const tw::Index steps = tw::ceil_div(end - begin, cfg.block_T);
    tw::pipelined(steps * batch_.group, cfg.stages, [&](tw::Index trip) {
      // The tiles of a head have their last queries in common. Those that reach them together share them in L2.
      const tw::Index done = trip / batch_.group, head = tile.h * batch_.group + trip % batch_.group;
      const tw::Index step = tw::select(tile.ends_with_neighbours, done, steps - 1 - done);
      const tw::Index query = tw::max(begin + step * cfg.block_T, 0);
      const tw::Range queries = sequence.queries(query, cfg.block_T);
      const auto q = halved_if(!cfg.keeps_rows(), tw::shared(rows_of(io_.q, tile.b, queries, head)).named("q"));
      const auto dout =
          halved_if(!cfg.keeps_rows(), tw::shared(rows_of(io_.dout, tile.b, queries, head)).named("dout"));
      const auto bias = tw::shared(bias_(tile.b, head, queries)).named("bias");
      const auto delta = tw::shared(delta_(tile.b, head, queries)).named("δ");

      // Each stretch of pointwise work follows a product that it does not need, and so runs under that.
      auto p = tw::gemm(k, tw::transpose(q));
      const auto dp = tw::gemm(v, tw::transpose(dout));
      const auto weights = weights_of(p, bias.along(0));
      tw::when(
          sequence.hides_some(query, cfg.block_T, tile.first, cfg.block_S),
          [&] { sequence.hide(p, weights, 0, query, tw::column_index(), tile.first, tw::row_index()); },
          [&] { p = weights; });
      if (cfg.keeps_rows()) {
        tw::gemm(tw::cast<E>(p), dout, dv);
      } else {
        tw::gemm(tw::shared(tw::cast<E>(p)).named("P"), dout, dv);
      }
      const auto ds = tw::fragment(tw::cast<E>(p * (dp - delta.along(0))));
      const auto shared_ds = dq_sum_ || !cfg.keeps_rows() ? std::optional(tw::shared(ds).named("dS")) : std::nullopt;
      const auto dq = dq_sum_ ? std::optional(transposes_dq(cfg) ? tw::gemm(tw::transpose(k), *shared_ds)
                                                                 : tw::gemm(tw::transpose(*shared_ds), k))
                              : std::nullopt;
      if (cfg.keeps_rows()) {
        tw::gemm(ds, q, dk);
      } else {
        tw::gemm(*shared_ds, q, dk);
      }
      if (!dq) return;
      const auto sum = (*dq_sum_)(tile.b, head, queries, tw::all);
      if (cfg.staged == 0) return tw::atomic_add(*dq, sum);
      tw::atomic_add((transposes_dq(cfg) ? tw::shared(tw::transpose(*dq)) : tw::shared(*dq)).named("dq"), sum);
    });
    tw::copy(tw::cast<E>(dv), rows_of(io_.dv, tile.b, keys, tile.h));
    tw::copy(scaled(dk), rows_of(io_.dk, tile.b, keys, tile.h));
  }

  void walk_keys(const Tile& tile, const QueryConfig& cfg) const {
    const Sequence& sequence = tile.sequence;
    const tw::Index head = tile.h * batch_.group + tile.member;
    const tw::Range queries = tw::range(tile.first, cfg.block_T);  // The next sequence's do no harm.
    const auto q = tw::shared(rows_of(io_.q, tile.b, queries, head)).named("q");
    const auto dout = tw::shared(rows_of(io_.dout, tile.b, queries, head)).named("dout");
    const auto bias = tw::fragment(bias_(tile.b, head, queries));
    const auto delta = tw::fragment(delta_(tile.b, head, queries));
    auto dq = tw::fragment<tw::f32>(cfg.block_T, width_).zeroed();

    const auto [begin, end] = sequence.keys_seen_by(tile.first, cfg.block_T);
    tw::pipelined(tw::steps(begin, end, cfg.block_S), cfg.stages, [&](tw::Index key) {
      const tw::Range keys = sequence.keys(key, cfg.block_S);
      const auto k = tw::shared(rows_of(io_.k, tile.b, keys, tile.h)).named("k");
      const auto v = tw::shared(rows_of(io_.v, tile.b, keys, tile.h)).named("v");
      auto p = tw::gemm(q, tw::transpose(k));
      const auto dp = tw::gemm(dout, tw::transpose(v));
      const auto weights = weights_of(p, bias.along(1));
      tw::when(
          sequence.hides_some(tile.first, cfg.block_T, key, cfg.block_S),
          [&] { sequence.hide(p, weights, 0, tile.first, tw::row_index(), key, tw::column_index()); },
          [&] { p = weights; });
      tw::gemm(tw::cast<E>(p * (dp - delta.along(1))), k, dq);
    });
    tw::copy(scaled(dq), rows_of(io_.dq, tile.b, sequence.queries(tile.first, cfg.block_T), head));
  }

  Arguments<E> io_;
  Batch batch_;
  int heads_, width_;
  tw::Workspace<tw::f32, 3> bias_;  ///< −lse, in base 2.
  tw::Workspace<tw::f32, 3> delta_;
  std::optional<tw::Workspace<tw::f32, 4>> dq_sum_;
};

struct AttentionBackward {
  using Config = BackwardConfig;
  template <tw::Element E> using Args = Arguments<E>;

  template <tw::Element E> static void define(const Args<E>& io, Config cfg) { Backward<E>(io).record(cfg); }

  static constexpr auto configure = backward_defaults;
  static constexpr auto space = backward_space;
  static constexpr auto reference = attention_bwd_reference;
  static constexpr auto prepare = attention_bwd_prepare;
};

}  // namespace

tw::Kernel attention_bwd() {
  return tw::describe<AttentionBackward>("attention_bwd", "The gradients of attention's queries, keys and values");
}

}  // namespace kernels
