#include "operators/common/exact/rows.h"
#include "operators/norm/layernorm_fwd/statistics.h"
#include "operators/norm/references.h"

namespace kernels {

using namespace exact;

void layernorm_fwd_reference(tw::ExactArgs& args) {
  const Matrix x(args["x"]), y(args["y"]);
  const auto gamma = args["gamma"].values(), beta = args["beta"].values();
  const auto means = args["mean"].values(), rstds = args["rstd"].values();
  const double eps = args.problem.scalars.at("eps");
  const int64_t width = x.columns();
  parallel_for(x.rows(), width, [&](int64_t t) {
    const auto [mean, rstd] = statistics_of({&x(t, 0), gamma.size()}, eps);
    for (int64_t d = 0; d < width; ++d) y(t, d) = (x(t, d) - mean) * rstd * gamma[d] + beta[d];
    means[t] = mean;
    rstds[t] = rstd;
  });
}

// Each row gets a spread of its own and a mean far from zero, so padding that leaks into a statistic shows.
void layernorm_fwd_prepare(tw::SampleArgs& args) {
  edit_rows(args["x"], [](int64_t t, std::span<double> row) {
    const double mean = t % 2 == 0 ? 5 : -2 - static_cast<double>(t % 5);
    const double spread = 1 + static_cast<double>(t % 3) / 2;
    for (double& value : row) value = mean + spread * value;
  });
}

}  // namespace kernels
