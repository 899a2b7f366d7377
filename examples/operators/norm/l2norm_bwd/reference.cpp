#include "operators/common/exact/matrix.h"
#include "operators/common/exact/rows.h"
#include "operators/norm/references.h"

namespace kernels {

using namespace exact;

void l2norm_bwd_reference(tw::ExactArgs& args) {
  const Matrix y(args["y"]), dy(args["dy"]), dx(args["dx"]);
  const auto rstd = args["rstd"].values();
  parallel_for(y.rows(), y.columns(), [&](int64_t t) {
    const double along = row_dot(dy, y, t);
    for (int64_t d = 0; d < y.columns(); ++d) dx(t, d) = rstd[t] * (dy(t, d) - y(t, d) * along);
  });
}

void l2norm_bwd_prepare(tw::SampleArgs& args) {
  tw::HostTensor& rstd = args["rstd"];
  edit_rows(args["y"], [&](int64_t t, std::span<double> row) { rstd.set(t, normalise(row, 1e-6)); });
}

}  // namespace kernels
