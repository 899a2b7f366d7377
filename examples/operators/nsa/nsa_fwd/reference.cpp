#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "operators/common/exact/matrix.h"
#include "operators/common/exact/sequences.h"
#include "operators/nsa/references.h"
#include "tilewright/error.h"

namespace kernels {
namespace {

using namespace exact;

/// The queries of a sequence are its last positions: `earlier` keys come before the first.
int64_t earlier_keys(const auto& args) {
  const int64_t earlier = args.tensors.at("k").shape()[1] - args.tensors.at("q").shape()[1];
  if (earlier != 0 && args.has("cu_seqlens")) throw tw::Error(tw::Error::Kind::BadInput, "cu_seqlens needs TQ = TK");
  return earlier;
}

/// Softmax attention of each row of `q` over all of `k` and `v`.
void attend(const Matrix& q, const Matrix& k, const Matrix& v, double scale, const Matrix& o, std::span<double> lse) {
  const Matrix scores = q * k.transposed();
  for (int64_t i = 0; i < q.rows(); ++i) {
    lse[i] = log_sum_exp(k.rows(), [&](int64_t j) { return scale * scores(i, j); });
  }
  scores.fill([&](int64_t i, int64_t j) { return std::exp(scale * scores(i, j) - lse[i]); });
  o.add_product(scores, v);
}

/// Distinct blocks in rising order, drawn evenly from the `visible` first; spare slots hold `unused`.
void draw_usual_slots(std::mt19937_64& random, std::span<int64_t> slots, int64_t visible, int64_t unused) {
  std::ranges::fill(slots, unused);
  const int64_t count = std::min(visible, std::ssize(slots));
  for (int64_t s = 0; s < count; ++s) {  // Floyd's sampling
    const int64_t last = visible - count + s;
    const auto block = static_cast<int64_t>(random() % (last + 1));
    slots[s] = std::ranges::count(slots.first(s), block) == 0 ? block : last;
  }
  std::ranges::sort(slots);
}

/// Blocks in any order, with repeats and invalid slots among them. Now and then no slot is valid.
void draw_awkward_slots(std::mt19937_64& random, std::span<int64_t> slots, int64_t visible) {
  // Multiplied by the block size in 32 bits, the last two wrap round to block 0.
  const std::array<int64_t, 6> invalid{-1, -7, visible, visible + 3, 1 << 28, -(1 << 28)};
  const bool none_valid = visible == 0 || random() % 12 == 0;
  for (int64_t& slot : slots) {
    const bool valid = !none_valid && random() % 4 != 0;
    slot = valid ? static_cast<int64_t>(random() % visible) : invalid[random() % invalid.size()];
  }
}

}  // namespace

void nsa_fwd_reference(tw::ExactArgs& args) {
  const Matrix q(args["q"]), k(args["k"]), v(args["v"]), indices(args["block_indices"]), o(args["o"]);
  const auto lse = args["lse"].values();
  const auto counts = args.has("block_counts") ? args["block_counts"].values() : std::span<double>();
  const tw::Shape& shape = args["q"].shape();
  const int64_t heads = args["k"].shape()[2], group = shape[2] / heads, block_size = args.problem["block_size"];
  const int64_t earlier = earlier_keys(args);
  const double scale = args.problem.scalars.at("scale");

  int64_t first_key = 0;
  for (const Span& sequence : sequences(args, shape[0], shape[1])) {
    parallel_for(sequence.length * heads, group * indices.columns() * block_size * k.columns(), [&](int64_t item) {
      const int64_t position = earlier + item / heads, head = item % heads, row = sequence.first * heads + item;
      std::vector<int64_t> keys;
      for (int64_t slot = 0; slot < indices.columns(); ++slot) {
        const int64_t start = static_cast<int64_t>(indices(row, slot)) * block_size;
        if (start < 0 || (!counts.empty() && static_cast<double>(slot) >= counts[row])) continue;
        for (int64_t p = start; p < start + block_size && p <= position; ++p) {
          keys.push_back((first_key + p) * heads + head);
        }
      }
      const auto gather = [&](const Matrix& from) {
        return tabulate(std::ssize(keys), from.columns(), [&](int64_t i, int64_t j) { return from(keys[i], j); });
      };
      attend(q.slice(row * group, group), gather(k), gather(v), scale, o.slice(row * group, group),
             lse.subspan(row * group, group));
    });
    first_key += earlier + sequence.length;
  }
}

// Large samples are what the tuner times, so they look like a model's. Small ones hold every case of the contract.
void nsa_fwd_prepare(tw::SampleArgs& args) {
  tw::HostTensor& indices = args["block_indices"];
  const tw::Shape& shape = indices.shape();
  const int64_t heads = shape[2], slot_count = shape[3], block_size = args.problem["block_size"];
  const int64_t earlier = earlier_keys(args);
  const bool usual = shape[0] * shape[1] * heads >= 4096;
  std::vector<int64_t> slots(slot_count);
  for (const Span& sequence : draw_sequences(args, shape[0], shape[1])) {
    for (int64_t item = 0; item < sequence.length * heads; ++item) {
      const int64_t position = earlier + item / heads, row = sequence.first * heads + item;
      const int64_t visible = position < 0 ? 0 : position / block_size + 1;
      int64_t count = std::min(visible, slot_count);
      if (usual) {
        draw_usual_slots(args.random, slots, visible, earlier + shape[1]);
      } else {
        draw_awkward_slots(args.random, slots, visible);
        count = static_cast<int64_t>(args.random() % (slot_count + 5)) - 1;
      }
      for (int64_t s = 0; s < slot_count; ++s) indices.set(row * slot_count + s, static_cast<double>(slots[s]));
      if (args.has("block_counts")) args["block_counts"].set(row, static_cast<double>(count));
    }
  }
}

}  // namespace kernels
