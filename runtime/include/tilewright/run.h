// Runs a kernel on tensors in host memory.
#pragma once

#include "tilewright/device.h"
#include "tilewright/kernel.h"
#include "tilewright/request.h"

namespace tw {

struct RunOptions {
  Request request;
  DeviceOptions device;
};

/// Returns the `Out` and `InOut` tensors. Element types and extents come from `inputs`, and tensors that the kernel
/// does not take are passed over. An i64 tensor stands for an i32 one if its values fit. Extra leading dimensions
/// fold into the dynamic first axis of a rank-1 or rank-2 tensor, and the outputs get them back. The request must give
/// a dynamic extent that only outputs have. Throws `Error`.
Tensors run(const Kernel& kernel, Tensors inputs, const RunOptions& options = {});

}  // namespace tw
