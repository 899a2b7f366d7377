// What this operator's kernels must compute, in float64, and how to turn random numbers into valid inputs for them.
#pragma once

#include "tilewright/kernel.h"

namespace kernels {

void nsa_fwd_reference(tw::ExactArgs& args);

void nsa_fwd_prepare(tw::SampleArgs& args);

}  // namespace kernels
