// The tuning results that are checked in: `tuned.json` in each kernel's folder.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tilewright/kernel.h"

namespace kernels {

/// By folder. `embed_tuned_results` in CMake writes a target's entries into "tuned_results.inc".
using TunedResults = std::map<std::string, const char*>;

/// Gives each kernel the results from the folder of its name.
std::vector<tw::Kernel> with_tuned_results(std::vector<tw::Kernel> kernels, const TunedResults& results);

}  // namespace kernels
