#include "operators/common/exact/rows.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "operators/common/exact/parallel.h"

namespace kernels::exact {

void edit_rows(tw::HostTensor& tensor, const std::function<void(std::int64_t, std::span<double>)>& edit) {
  const std::int64_t width = tensor.shape().back();
  if (width == 0) return;
  parallel_for(tensor.size() / width, 16 * width, [&](std::int64_t row) {
    std::vector<double> values(width);
    for (std::int64_t i = 0; i < width; ++i) values[i] = tensor.get(row * width + i);
    edit(row, values);
    for (std::int64_t i = 0; i < width; ++i) tensor.set(row * width + i, values[i]);
  });
}

double normalise(std::span<double> row, double eps) {
  const double factor = 1 / std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), eps));
  for (double& value : row) value *= factor;
  return factor;
}

}  // namespace kernels::exact
