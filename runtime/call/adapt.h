// Takes tensors as PyTorch and NumPy write them, and gives them as a kernel declares them.
#pragma once

#include <map>
#include <string>

#include "tilewright/request.h"

namespace tw::runtime {

struct AdaptedInputs {
  Tensors tensors;  ///< The `In` and `InOut` tensors that are present, exactly as `type_of` gives them.
  Resolved resolved;
  std::map<std::string, Shape> folded;  ///< By extent: the leading dimensions of the first tensor that has it.
};

/// Drops the tensors that the kernel does not read, narrows i64 to i32, and folds extra leading dimensions into
/// the dynamic first axis of a rank-1 or rank-2 tensor. Throws `Error` where one is missing or does not fit.
AdaptedInputs adapt_inputs(const Kernel& kernel, Tensors inputs, const Request& request);

/// Throws `Error` where an output has a dynamic extent that neither the inputs nor the request give. Its example value
/// suits only the examples of the other extents.
void require_output_extents(const Kernel& kernel, const AdaptedInputs& adapted, const Request& request);

void restore_leading_dimensions(const Kernel& kernel, const AdaptedInputs& adapted, Tensors& outputs);

}  // namespace tw::runtime
