// softmax(scores)·v over keys that come a few blocks at a time, in base 2.
#pragma once

#include <algorithm>
#include <numbers>
#include <vector>

#include "tilewright/tilewright.h"

namespace kernels {

/// Whether `blocks` on a multiprocessor can each hold the output, the scores and the weights, with room for the rest.
inline bool softmax_fits_registers(int rows, int keys, int width, int threads, int blocks) {
  const std::int64_t floats = std::int64_t{rows} * (width + keys * 5 / 4) / threads;
  return floats + 32 <= std::min(232, (65536 / blocks - 4096) / threads);
}

template <tw::Element T> class OnlineSoftmax {
 public:
  /// A block's logits are `scores · factor + bias`, with a positive factor and a bias for each row.
  struct Block {
    tw::Fragment<tw::f32, 2> scores;
    tw::Fragment<tw::f32, 1> bias;
  };

  // The maximum starts finite, so that rows which have seen only −∞ give weights of 0 and no NaN.
  OnlineSoftmax(int rows, int keys, int width)
      : highest_(tw::fragment<tw::f32>(rows).filled(-1e30F)),
        total_(tw::fragment<tw::f32>(rows).zeroed()),
        sum_(tw::fragment<tw::f32>(rows, width).zeroed()),
        keys_(keys) {}

  /// `values()` gives the blocks' rows of v, one block after another. It is called as late as can be.
  void add(const std::vector<Block>& blocks, tw::Scalar<tw::f32> factor, const auto& values) {
    auto highest = tw::fragment(highest_);
    for (const Block& block : blocks) highest = tw::max(highest, tw::reduce_max(block.scores, 1) * factor + block.bias);
    const auto fade = tw::fragment(tw::exp2(highest_ - highest));
    highest_ = highest;
    total_ *= fade;
    std::vector<tw::Fragment<T, 2>> weights;
    for (const Block& block : blocks) {
      const auto p = tw::fragment(tw::exp2(block.scores * factor + (block.bias - highest).along(1)));
      total_ += tw::reduce_sum(p, 1);
      weights.push_back(tw::fragment(tw::cast<T>(p)));
    }
    sum_ *= fade.along(1);
    const auto v = values();
    for (int i = 0; i < std::ssize(weights); ++i) tw::gemm(weights[i], v.rows(i * keys_, keys_), sum_);
  }

  /// One block, with no bias.
  void add(tw::Fragment<tw::f32, 2> scores, tw::Scalar<tw::f32> factor, const auto& values) {
    std::vector<Block> blocks;
    blocks.push_back({std::move(scores), tw::fragment<tw::f32>(total_.extent(0)).zeroed()});
    add(blocks, factor, values);
  }

  /// Zeros in a row with no key.
  [[nodiscard]] auto output() const {
    return tw::cast<T>(sum_ * tw::fragment(tw::select(total_ == 0, 0, 1 / total_)).along(1));
  }
  /// In natural log, and −∞ in a row with no key.
  [[nodiscard]] auto log_sum_exp() const { return (highest_ + tw::log2(total_)) * std::numbers::ln2; }

 private:
  tw::Fragment<tw::f32, 1> highest_;
  tw::Fragment<tw::f32, 1> total_;
  tw::Fragment<tw::f32, 2> sum_;
  int keys_;
};

}  // namespace kernels
