// The row statistics that LayerNorm's forward pass hands to its backward pass.
#pragma once

#include <cmath>
#include <span>

#include "operators/common/exact/matrix.h"

namespace kernels::exact {

struct RowStatistics {
  double mean = 0;
  double rstd = 0;
};

inline RowStatistics statistics_of(std::span<const double> x, double eps) {
  const auto width = static_cast<double>(x.size());
  const double mean = sum(std::ssize(x), [&](int64_t d) { return x[d]; }) / width;
  const double variance = sum(std::ssize(x), [&](int64_t d) { return (x[d] - mean) * (x[d] - mean); }) / width;
  return {.mean = mean, .rstd = 1 / std::sqrt(variance + eps)};
}

}  // namespace kernels::exact
