#include <cmath>

#include "operators/common/exact/matrix.h"
#include "operators/common/exact/rows.h"
#include "operators/matmul/references.h"

namespace kernels {

using namespace exact;

void gated_mlp_bwd_reference(tw::ExactArgs& args) {
  const Matrix dout(args["dout"]), x(args["x"]), gate(args["gate"]), up(args["up"]), dx(args["dx"]);
  const Matrix dhidden = dout * Matrix(args["w_down"]);
  const int64_t tokens = gate.rows(), inner = gate.columns();
  const Matrix hidden(tokens, inner), dgate(tokens, inner), dup(tokens, inner);
  parallel_for(tokens, 16 * inner, [&](int64_t t) {
    for (int64_t i = 0; i < inner; ++i) {
      const double sigmoid = 1 / (1 + std::exp(-gate(t, i)));
      const double silu = gate(t, i) * sigmoid;
      hidden(t, i) = silu * up(t, i);
      dgate(t, i) = dhidden(t, i) * up(t, i) * (sigmoid + silu * (1 - sigmoid));
      dup(t, i) = dhidden(t, i) * silu;
    }
  });
  dx.add_product(dgate, Matrix(args["w_gate"]));
  dx.add_product(dup, Matrix(args["w_up"]));
  Matrix(args["dw_gate"]).add_product(dgate.transposed(), x);
  Matrix(args["dw_up"]).add_product(dup.transposed(), x);
  Matrix(args["dw_down"]).add_product(dout.transposed(), hidden);
}

void gated_mlp_bwd_prepare(tw::SampleArgs& args) {
  gated_mlp_fwd_prepare(args);
  // The backward pass takes `gate` and `up` as given, and they arrive with the distribution that the projections
  // would give them. Large samples keep those, and save minutes of float64 products.
  constexpr int64_t most_products = int64_t{1} << 28;
  if (args["x"].size() * args["gate"].shape().back() > most_products) return;
  tw::ExactTensor x(args["x"]);
  for (const std::string name : {"gate", "up"}) {
    tw::ExactTensor weight(args["w_" + name]);
    const Matrix projected = Matrix(x) * Matrix(weight).transposed();
    edit_rows(args[name], [&](int64_t t, std::span<double> row) {
      for (int64_t i = 0; i < projected.columns(); ++i) row[i] = projected(t, i);
    });
  }
}

}  // namespace kernels
