#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "dsl/base/text.h"

namespace tw::runtime {

/// "[77, 128]"
inline std::string describe_shape(std::span<const std::int64_t> shape) { return "[" + join(shape, ", ") + "]"; }

}  // namespace tw::runtime
