// How many registers the threads of a launch have.
#pragma once

#include "lowering/dialect/values.h"

namespace tw::lowering {

/// What each thread starts with, at the launch's occupancy.
int starting_registers(tile::LaunchOp launch);

struct RegisterSplit {
  int producer = 0;
  int others = 0;
};

/// What they have once a producer warpgroup has handed most of its own over. Empty where that gains nothing.
std::optional<RegisterSplit> split_registers(tile::LaunchOp launch);

}  // namespace tw::lowering
