// The kernels that `tilewright` holds.
#pragma once

#include <vector>

#include "tilewright/kernel.h"

namespace kernels {

std::vector<tw::Kernel> shipped();

}  // namespace kernels
