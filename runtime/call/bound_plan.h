// A launch plan with one call's sizes and addresses filled in: all that a device needs to run it.
#pragma once

#include <cstdint>
#include <vector>

#include "lowering/launch_plan.h"

namespace tw::runtime {

struct BoundTensor {
  std::uint64_t address = 0;  ///< In the device's address space; for the simulator, a host pointer.
  Shape shape;
  Shape strides;  ///< In elements, one for each axis. The last is 1.
};

struct BoundLaunch {
  std::int64_t blocks = 0;  ///< 0: skip it.
  /// The bits of each of the launch's parameters, zero-extended. A tensor map's entry is unused: devices build
  /// those from the plan and the bound tensors.
  std::vector<std::uint64_t> parameters;
};

struct BoundPlan {
  std::vector<BoundTensor> tensors;   ///< In the plan's order, with the workspace's parts.
  std::vector<BoundLaunch> launches;  ///< In the plan's order.
};

}  // namespace tw::runtime
