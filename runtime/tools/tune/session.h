// What the cases of one call to `tune` share, and the two ways to work through a case.
#pragma once

#include <atomic>
#include <chrono>

#include "runtime/tools/tune/case.h"
#include "runtime/tools/tune/task_pool.h"

namespace tw::tuning {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// A case's limits and progress, shared with the thread that reports them.
struct Meter {
  Clock::time_point start;
  double allowed_seconds = 0;
  std::atomic<bool> cancelled = false;
  std::atomic<int> done = 0;
  std::atomic<int> candidates = 0;

  [[nodiscard]] bool has_spent(double share) const { return seconds_since(start) > share * allowed_seconds; }
};

struct SharedGpu;

struct Session {
  const TuneOptions& options;
  TaskPool& compilers;
  SharedGpu& gpu;
  TuningStore& store;
};

/// Times the case's candidates on the GPU, and stores the results.
TuneReport measure(const Case& tuned, const Session& session, Meter& meter);

/// Checks them in the simulator, and ranks them by an estimate.
TuneReport rank_by_estimate(const Case& tuned, const TuneOptions& options, Meter& meter);

}  // namespace tw::tuning
