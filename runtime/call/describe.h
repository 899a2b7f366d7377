// Problems, settings and shapes as text. Names and values are written as `--set` takes them.
#pragma once

#include <string>

#include "runtime/support/describe_shape.h"
#include "tilewright/kernel.h"

namespace tw::runtime {

/// "block_T=64 stages=2"
std::string describe(const Settings& settings);
/// "dtype=bf16 T=77 D=128 +gate", in the kernel's order.
std::string describe(const Kernel& kernel, const Problem& problem);
/// "[T, D]"
std::string describe_axes(const TensorInfo& tensor);

}  // namespace tw::runtime
