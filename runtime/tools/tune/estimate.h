// A rough time for a program on an H100, to rank a space where there is no GPU.
#pragma once

#include "dsl/ir/op_list.h"
#include "lowering/launch_plan.h"

namespace tw::tuning {

/// Counts the bytes, matrix work, pointwise work and waits for memory of one block in the middle of each grid. The
/// busiest unit sets that block's time; waits are hidden by stages and by the blocks that share a multiprocessor;
/// blocks run in waves. A loop whose bounds come from memory counts four trips.
double estimate_microseconds(const ir::Program& program, const plan::Plan& plan, const Problem& problem);

}  // namespace tw::tuning
