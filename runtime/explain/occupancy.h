// How many blocks of a launch fit on a multiprocessor at once.
#pragma once

#include <optional>
#include <string>

#include "lowering/launch_plan.h"

namespace tw::explain {

struct Occupancy {
  std::optional<int> registers;  ///< For each thread.
  int spilled_bytes = 0;
  int blocks = 0;
  std::string limit;  ///< What keeps one more block out.
  double share = 0;   ///< Of the multiprocessor's warps.
};

/// On an H100 for sm_90a, and on an A100 for sm_80. `ptxas_log` is what `ptxas -v` said; where it does not give
/// the launch's registers, they are left out of account.
Occupancy occupancy(const plan::Launch& launch, Arch arch, const std::string& ptxas_log);

}  // namespace tw::explain
