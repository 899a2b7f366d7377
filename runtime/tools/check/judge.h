// Runs configurations of a kernel on one seeded problem, and judges what they give.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "runtime/devices/staged_call.h"
#include "runtime/tools/check/compare.h"

namespace tw::runtime {

/// Safe to use from several threads. The inputs and the reference are computed once.
class Judge {
 public:
  static constexpr const char* lost_message = "not run: another configuration left the GPU unusable";

  static constexpr int stressed_runs = 16;

  /// All the arguments must outlive this object. A GPU runs each configuration `gpu_runs` times.
  Judge(const Device& device, const Kernel& kernel, const Problem& problem, std::uint64_t seed, int gpu_runs = 2);

  /// `executable` is `program`, loaded. The result's settings are left empty. Throws `Error` where the problem breaks
  /// the kernel's contract.
  CheckResult verdict(const ir::Program& program, const Executable& executable);

  /// After a kernel has faulted, a GPU fails every call until the process ends.
  [[nodiscard]] bool device_is_lost();

 private:
  void compute_reference(const ir::Program& program, const Executable& executable);
  Tensors run_on_gpu(const Executable& executable, bool repeatable);

  const Device* device_;
  const Kernel* kernel_;
  const Problem* problem_;
  std::uint64_t seed_;
  int gpu_runs_;
  std::mutex reference_mutex_;
  Tensors inputs_;
  std::optional<Expected> expected_;
  std::mutex gpu_mutex_;  ///< One kernel runs at a time, so that a fault is laid at the right door.
  std::optional<StagedCall> on_gpu_;
  bool lost_ = false;
};

}  // namespace tw::runtime
