#include <cmath>

#include "operators/common/exact/matrix.h"
#include "operators/norm/references.h"

namespace kernels {

using namespace exact;

void l2norm_fwd_reference(tw::ExactArgs& args) {
  const Matrix x(args["x"]);
  const auto rstd = args["rstd"].values();
  const double eps = args.problem.scalars.at("eps");
  for (int64_t t = 0; t < x.rows(); ++t) rstd[t] = 1 / std::sqrt(row_dot(x, x, t) + eps);
  Matrix(args["y"]).fill([&](int64_t t, int64_t d) { return x(t, d) * rstd[t]; });
}

}  // namespace kernels
