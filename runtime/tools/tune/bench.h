// One case's place on the GPU that all cases share.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>

#include "runtime/devices/staged_call.h"
#include "runtime/tools/tune/probe.h"
#include "runtime/tools/tune/workload.h"

namespace tw::tuning {

struct SharedGpu {
  std::recursive_mutex turn;
  std::shared_ptr<RemoteGpu> remote;  ///< Replaced by whoever finds it dead.
};

/// A failure that is no candidate's fault, such as tensors too large for the GPU.
struct BenchFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// For one thread. Its functions throw `Error` where the candidate hangs or faults; the next call then starts a new
/// worker and puts the tensors back.
class Bench {
 public:
  /// Makes the inputs and runs the reference.
  Bench(SharedGpu& gpu, const Case& tuned, const TuneOptions& options);
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench();

  [[nodiscard]] const Probe& probe() const { return probe_; }
  /// Runs code that was compiled for the probe. Returns what is wrong with its outputs.
  std::string check(const Code& code);
  /// Calls `work` with the GPU to itself.
  void run(const Code& code, const std::function<void(Workload&, const runtime::Executable&)>& work);

 private:
  struct Staged {
    Staged(std::shared_ptr<RemoteGpu> remote, const Bench& bench);
    const runtime::Executable& load(const Code& code);

    std::shared_ptr<RemoteGpu> gpu;
    runtime::StagedCall small;
    Workload full;
    std::map<const Code*, std::unique_ptr<runtime::Executable>> programs;
  };

  Staged& staged();

  SharedGpu& gpu_;
  const Case& case_;
  const TuneOptions& options_;
  Probe probe_;
  Tensors seeded_;
  std::optional<Staged> staged_;
  Tensors last_right_;  ///< Most candidates give the very same bits, and those need no second comparison.
};

}  // namespace tw::tuning
