// One problem to tune, and the configurations to try on it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/devices/device.h"
#include "runtime/tools/tune/builds.h"
#include "tilewright/tune.h"

namespace tw::tuning {

struct Case {
  const Kernel* kernel = nullptr;
  Problem problem;
  Target target;
  std::shared_ptr<const Tensors> inputs;  ///< The caller's; null for seeded ones.
  std::vector<Settings> space;            ///< What the constraints allow, of this shard.
  bool sharded = false;
  std::shared_ptr<Builds> builds;
  TuneReport report;  ///< The title, the conditions, and the trials that the constraints refuse.
};

/// Throws `Error` where a job's request or tensors do not suit its kernel.
std::vector<Case> plan_cases(const std::vector<TuneJob>& jobs, const TuneOptions& options,
                             const runtime::DeviceInfo& device);

/// The case's report with these trials added, all in order, and with a reason if none can win.
TuneReport conclude(const Case& swept, TuneReport report, std::vector<Trial> trials);

}  // namespace tw::tuning
