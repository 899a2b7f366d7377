// One problem to tune, and the configurations to try on it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/devices/device.h"
#include "runtime/tune/builds.h"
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
TuneReport conclude(const Case& swept, TuneReport report, const std::vector<Trial>& trials);

/// The tensors that a problem has, whether inputs or outputs.
std::vector<TensorInfo> present_tensors(const Kernel& kernel, const Variant& variant);
std::size_t bytes_of(const TensorType& type);
std::size_t bytes_of(const Kernel& kernel, const Problem& problem);

/// Binds dense tensors at these addresses, one for each of `present_tensors`. Throws `Error` of kind `BadInput`
/// where the problem breaks the kernel's contract.
runtime::BoundPlan bind_dense(const Kernel& kernel, const Problem& problem, const plan::Plan& plan, int multiprocessors,
                              std::span<std::byte* const> addresses,
                              const std::function<std::byte*(std::size_t)>& workspace);

/// Throws `Error` of kind `BadInput` where the problem breaks the kernel's contract.
void check_contract(const Kernel& kernel, const Problem& problem, const Target& target);

}  // namespace tw::tuning
