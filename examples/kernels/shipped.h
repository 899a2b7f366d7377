// The kernels that `tilewright` holds.
#pragma once

#include <vector>

#include "tilewright/kernel.h"

namespace kernels {

tw::Kernel l2norm_fwd();
tw::Kernel l2norm_bwd();
tw::Kernel layernorm_fwd();
tw::Kernel layernorm_bwd();
tw::Kernel gemm();
tw::Kernel gated_mlp_fwd();
tw::Kernel gated_mlp_bwd();
tw::Kernel nsa_fwd();
tw::Kernel wy_bwd();

/// All of them, with their tuning results.
std::vector<tw::Kernel> shipped();

}  // namespace kernels
