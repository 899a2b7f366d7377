#include <algorithm>
#include <cmath>

#include "operators/common/exact/matrix.h"
#include "operators/common/exact/rows.h"
#include "operators/common/exact/sequences.h"
#include "operators/delta_rule/references.h"

namespace kernels {
namespace {

using namespace exact;

std::vector<Span> chunks_of(const std::vector<Span>& sequences, int64_t length) {
  std::vector<Span> chunks;
  for (const Span& sequence : sequences) {
    for (int64_t done = 0; done < sequence.length; done += length) {
      chunks.push_back({.first = sequence.first + done, .length = std::min(length, sequence.length - done)});
    }
  }
  return chunks;
}

/// One chunk of one value head. Adds to `dk`, which the value heads of a key head share.
void backward(tw::ExactArgs& args, const Span& chunk, int64_t head) {
  const int64_t n = chunk.length, key_heads = args["k"].shape()[2], heads = args["v"].shape()[2];
  const auto key_rows = [&](const char* name) {
    return Matrix(args[name]).slice(chunk.first * key_heads + head * key_heads / heads, n, key_heads);
  };
  const auto rows = [&](const char* name) { return Matrix(args[name]).slice(chunk.first * heads + head, n, heads); };
  const auto per_token = [&](const char* name) {
    const Matrix all = args.has(name) ? Matrix(args[name]).slice(chunk.first, n) : Matrix(n, heads);
    return [all, head](int64_t i) -> double& { return all(i, head); };
  };
  const Matrix k = key_rows("k"), v = rows("v"), dw = rows("dw"), du = rows("du");
  const Matrix At = rows("A").first_columns(n).transposed();
  const auto beta = per_token("beta"), g = per_token("g"), dbeta = per_token("dbeta"), dg = per_token("dg");
  std::vector<double> e(n);
  for (int64_t i = 0; i < n; ++i) e[i] = std::exp2(g(i));

  const Matrix P = At * dw, Q = At * du;
  const Matrix dw_k = dw * k.transposed(), du_v = du * v.transposed(), kk = k * k.transposed();
  const Matrix X =
      tabulate(n, n, [&](auto i, auto j) { return i > j ? beta(j) * (e[j] * dw_k(i, j) + du_v(i, j)) : 0; });
  const Matrix AXA = At * X * At;
  const Matrix M = tabulate(n, n, [&](auto i, auto j) { return i > j ? -std::exp2(g(i) - g(j)) * AXA(i, j) : 0; });
  const Matrix F = tabulate(n, k.columns(), [&](auto i, auto j) { return e[i] * P(i, j); });
  F.add_product(M, k);
  const auto Z = [&](int64_t i, int64_t j) { return beta(i) * M(i, j) * kk(i, j); };

  const Matrix dk = key_rows("dk");
  dk.fill([&](auto i, auto j) { return dk(i, j) + beta(i) * F(i, j); });
  dk.add_product(M.transposed(), tabulate(n, k.columns(), [&](auto i, auto j) { return beta(i) * k(i, j); }));
  rows("dv").fill([&](auto i, auto j) { return beta(i) * Q(i, j); });
  for (int64_t i = 0; i < n; ++i) {
    dbeta(i) = row_dot(F, k, i) + row_dot(Q, v, i);
    dg(i) = beta(i) * e[i] * row_dot(P, k, i) + sum(n, [&](int64_t j) { return Z(i, j) - Z(j, i); });
  }
}

/// Turns standard normal values into a cumulative decay that mostly falls and often rises. Some chunks forget
/// everything at one token, so that Γ overflows above its diagonal.
void accumulate_decay(tw::HostTensor& g, const Span& chunk, std::mt19937_64& random) {
  const int64_t heads = g.shape()[2];
  for (int64_t head = 0; head < heads; ++head) {
    const auto forgets_at = static_cast<int64_t>(random() % (4 * chunk.length));
    double total = 0;
    for (int64_t i = 0; i < chunk.length; ++i) {
      const int64_t at = (chunk.first + i) * heads + head;
      total += i > 0 && i == forgets_at ? -140 : 0.1 * g.get(at) - 0.06;
      g.set(at, total);
    }
  }
}

/// A = (I + strict_lower(β·Γ∘kkᵀ))⁻¹ for one chunk of one value head, by forward substitution.
void solve(tw::SampleArgs& args, const Span& chunk, int64_t head) {
  const tw::HostTensor& keys = args["k"];
  const tw::HostTensor& beta = args["beta"];
  tw::HostTensor& result = args["A"];
  const int64_t n = chunk.length, key_heads = keys.shape()[2], width = keys.shape()[3], heads = beta.shape()[2];
  const auto at = [&](int64_t i) { return (chunk.first + i) * heads + head; };
  const Matrix k = tabulate(n, width, [&](auto i, auto j) {
    return keys.get(((chunk.first + i) * key_heads + head * key_heads / heads) * width + j);
  });
  std::vector<double> g(n);
  for (int64_t i = 0; i < n && args.has("g"); ++i) g[i] = args["g"].get(at(i));

  const Matrix kk = k * k.transposed(), A(n, result.shape()[3]);
  for (int64_t i = 0; i < n; ++i) {
    A(i, i) = 1;
    for (int64_t j = 0; j < i; ++j) {
      const double lower = beta.get(at(i)) * std::exp2(g[i] - g[j]) * kk(i, j);
      for (int64_t c = 0; c <= j; ++c) A(i, c) -= lower * A(j, c);
    }
    for (int64_t c = 0; c < A.columns(); ++c) result.set(at(i) * A.columns() + c, A(i, c));
  }
}

}  // namespace

void wy_bwd_reference(tw::ExactArgs& args) {
  const tw::Shape& shape = args["A"].shape();
  const auto chunks = chunks_of(sequences(args, shape[0], shape[1]), shape[3]);
  parallel_for(std::ssize(chunks), 512 * shape[2] * shape[3] * shape[3], [&](int64_t chunk) {
    for (int64_t head = 0; head < shape[2]; ++head) backward(args, chunks[chunk], head);
  });
}

void wy_bwd_prepare(tw::SampleArgs& args) {
  const tw::Shape& shape = args["A"].shape();
  const auto chunks = chunks_of(draw_sequences(args, shape[0], shape[1]), shape[3]);
  edit_rows(args["k"], [](int64_t, std::span<double> row) { normalise(row, 1e-6); });
  edit_rows(args["beta"], [](int64_t, std::span<double> row) {
    for (double& value : row) value = 1 / (1 + std::exp(-value));
  });
  if (args.has("g")) {
    for (const Span& chunk : chunks) accumulate_decay(args["g"], chunk, args.random);
  }
  parallel_for(std::ssize(chunks) * shape[2], 128 * shape[3] * shape[3],
               [&](int64_t item) { solve(args, chunks[item / shape[2]], item % shape[2]); });
}

}  // namespace kernels
