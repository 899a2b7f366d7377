// Edits sample inputs a row at a time, so that a large tensor is never held in float64.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "tilewright/host_tensor.h"

namespace kernels::exact {

/// Calls `edit` with the number and values of each row along the last axis, and rounds the values back into
/// `tensor`. Rows are edited in parallel.
void edit_rows(tw::HostTensor& tensor, const std::function<void(std::int64_t, std::span<double>)>& edit);

/// Scales `row` to unit length as L2Norm does, and returns the factor.
double normalise(std::span<double> row, double eps);

}  // namespace kernels::exact
