// The meaning of the integer and boolean ops.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "tilewright/detail/operation.h"

namespace tw::ir {

/// The language's result for i32 operands, which the caller wraps to 32 bits. Empty for an op on floats.
std::optional<std::int64_t> fold_integers(detail::ScalarOp op, std::span<const std::int64_t> operands);

/// The result in a launch plan, whose arithmetic wraps at 64 bits and takes the low 6 bits of a shift's count.
std::optional<std::int64_t> fold_terms(detail::ScalarOp op, std::span<const std::int64_t> operands);

}  // namespace tw::ir
