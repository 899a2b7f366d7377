// Compares two large tensors in a device's memory, a part at a time.
#pragma once

#include <string>

#include "runtime/devices/device.h"
#include "tilewright/request.h"

namespace tw::tuning {

struct Agreement {
  double tolerance = 0;      ///< For the relative L2 error of every few thousand elements, so one row cannot hide.
  bool nan_in_both = false;  ///< Whether that is allowed, as a caller's own inputs may give NaN.
};

/// "differs by 0.3 in elements 4096 to 8191"; empty where they agree.
std::string disagreement(const runtime::Device& device, const TensorType& type, const std::byte* actual,
                         const std::byte* expected, Agreement allowed);

}  // namespace tw::tuning
