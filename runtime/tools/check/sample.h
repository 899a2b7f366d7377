// Seeded inputs for a problem.
#pragma once

#include <cstdint>

#include "tilewright/request.h"

namespace tw::runtime {

/// Every `In` and `InOut` tensor that is present, after `Kernel::prepare`. The values depend on the seed and not on
/// the number of cores.
Tensors sample_inputs(const Kernel& kernel, const Problem& problem, std::uint64_t seed);

}  // namespace tw::runtime
