// The meaning of the integer and boolean ops, for folding constants.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "tilewright/detail/operation.h"

namespace tw::ir {

/// Empty for an op on floats, and where the result is unspecified. The caller wraps it to its own width.
std::optional<std::int64_t> fold_integers(detail::ScalarOp op, std::span<const std::int64_t> operands);

}  // namespace tw::ir
