// Small kernels that between them use everything a launch plan can say.
#pragma once

#include "tilewright/request.h"

namespace toys {

/// y = scale·x + bias, for x[T,D] with T below 1000. `bias_copy` comes with `bias`, and `starts[N+1]` is not read.
/// The space is block_T in {1, 4, 16, 64} by threads in {32, 64}: a constraint drops block_T=1 with threads=64, and
/// the body refuses block_T=64. Where the option `lazy` equals block_T, the last row is left as x.
tw::Kernel affine();

/// total[T,D] += 2·x in f32, in two launches through a workspace. It has no reference.
tw::Kernel accumulate();

/// sums[N] holds the sum of each row of x[T,D], so N should be T. Only the optional output `spare[M]` has M.
tw::Kernel row_sums();

/// Holds 0, 1, 2, ... modulo 64.
tw::HostTensor counting(tw::DType type, const tw::Shape& shape);

}  // namespace toys
