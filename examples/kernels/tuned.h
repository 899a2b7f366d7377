// The tuning results that are checked in: `tuned.json` in each kernel's folder.
#pragma once

#include <vector>

#include "tilewright/kernel.h"

namespace kernels {

/// Gives each kernel the results from the folder of its name.
std::vector<tw::Kernel> with_tuned_results(std::vector<tw::Kernel> kernels);

}  // namespace kernels
