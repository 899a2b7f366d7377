#include "operators/common/exact/rows.h"
#include "operators/norm/layernorm_fwd/statistics.h"
#include "operators/norm/references.h"

namespace kernels {

using namespace exact;

void layernorm_bwd_reference(tw::ExactArgs& args) {
  const Matrix dy(args["dy"]), x(args["x"]), dx(args["dx"]);
  const auto gamma = args["gamma"].values(), mean = args["mean"].values(), rstd = args["rstd"].values();
  const auto dgamma = args["dgamma"].values(), dbeta = args["dbeta"].values();
  const int64_t width = x.columns();
  for (int64_t t = 0; t < x.rows(); ++t) {
    const auto u = [&](int64_t d) { return (x(t, d) - mean[t]) * rstd[t]; };
    const auto a = [&](int64_t d) { return dy(t, d) * gamma[d]; };
    const double mean_a = sum(width, a) / static_cast<double>(width);
    const double mean_au = sum(width, [&](int64_t d) { return a(d) * u(d); }) / static_cast<double>(width);
    for (int64_t d = 0; d < width; ++d) {
      dx(t, d) = rstd[t] * (a(d) - mean_a - u(d) * mean_au);
      dgamma[d] += dy(t, d) * u(d);
      dbeta[d] += dy(t, d);
    }
  }
}

void layernorm_bwd_prepare(tw::SampleArgs& args) {
  layernorm_fwd_prepare(args);
  tw::HostTensor& means = args["mean"];
  tw::HostTensor& rstds = args["rstd"];
  edit_rows(args["x"], [&](int64_t t, std::span<double> row) {
    const auto [mean, rstd] = statistics_of(row, 1e-5);
    means.set(t, mean);
    rstds.set(t, rstd);
  });
}

}  // namespace kernels
