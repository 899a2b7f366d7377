// What a kernel should give, and whether what it gave is close enough.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tilewright/check.h"

namespace tw::runtime {

using Expected = std::map<std::string, ExactTensor>;

/// The `Out` and `InOut` tensors by `Kernel::reference`, or by the tile interpreter where there is none.
Expected expected_outputs(const Kernel& kernel, const Problem& problem, const Target& target, const Tensors& inputs);

/// The relative L2 error allowed in an output of type `output`, in a problem of type `problem`.
double tolerance(DType problem, DType output);

/// Right means: no NaN, infinities in the same places, the L2 error within `tolerance`, and no element far out.
OutputComparison compare(const std::string& name, const HostTensor& actual, const ExactTensor& expected,
                         double tolerance);

/// One result for each expected tensor.
std::vector<OutputComparison> compare(const Tensors& actual, const Expected& expected, DType problem);

/// The faults of all wrong outputs in one line; empty where all are right.
std::string faults_of(const std::vector<OutputComparison>& outputs);

}  // namespace tw::runtime
