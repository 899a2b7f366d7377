// The kernels that `tilewright` holds.
#pragma once

#include <vector>

#include "tilewright/kernel.h"

namespace kernels {

/// One for each folder OPERATOR/KERNEL, with its tuning results. The build writes this function.
std::vector<tw::Kernel> shipped();

}  // namespace kernels
