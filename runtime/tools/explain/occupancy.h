// How many blocks of a launch fit on a multiprocessor at once.
#pragma once

#include <optional>
#include <string>

#include "lowering/launch_plan.h"

namespace tw::explain {

struct Occupancy {
  int blocks = 0;
  std::string limit;  ///< What keeps one more block out.
  double share = 0;   ///< Of the multiprocessor's warps.
};

/// On the first GPU of the architecture, such as an A100. Unknown `registers` are left out of account.
Occupancy occupancy(const plan::Launch& launch, Arch arch, std::optional<int> registers);

}  // namespace tw::explain
