#include <cmath>

#include "operators/common/exact/matrix.h"
#include "operators/common/exact/rows.h"
#include "operators/matmul/references.h"

namespace kernels {

using namespace exact;

void gated_mlp_fwd_reference(tw::ExactArgs& args) {
  const Matrix x(args["x"]);
  const auto project = [&](const char* weight_name, const char* output) {
    const Matrix weight(args[weight_name]);
    const Matrix result = args.has(output) ? Matrix(args[output]) : Matrix(x.rows(), weight.rows());
    result.add_product(x, weight.transposed());
    result.fill([&](int64_t t, int64_t i) { return tw::round_to(args.problem.variant.dtype, result(t, i)); });
    return result;
  };
  const Matrix gate = project("w_gate", "gate"), up = project("w_up", "up");
  const Matrix hidden = tabulate(gate.rows(), gate.columns(), [&](int64_t t, int64_t i) {
    return gate(t, i) / (1 + std::exp(-gate(t, i))) * up(t, i);
  });
  Matrix(args["out"]).add_product(hidden, Matrix(args["w_down"]).transposed());
}

// Weights that keep activations at unit variance, as in a model.
void gated_mlp_fwd_prepare(tw::SampleArgs& args) {
  for (const char* name : {"w_gate", "w_up", "w_down"}) {
    edit_rows(args[name], [](int64_t, std::span<double> row) {
      const double scale = 1 / std::sqrt(static_cast<double>(row.size()));
      for (double& value : row) value *= scale;
    });
  }
}

}  // namespace kernels
