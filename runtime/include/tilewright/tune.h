// Sweeps a kernel's space for its fastest configuration that is right.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tilewright/device.h"
#include "tilewright/kernel.h"
#include "tilewright/request.h"
#include "tilewright/tuning_store.h"

namespace tw {

struct TuneJob {
  const Kernel* kernel = nullptr;
  /// A value may be a list ("3,4"), every doubling in a range ("1024..8192"), or the name of another value ("TQ").
  /// A parameter is held to its values. Extents and types give one case for each combination.
  Request request;
  const Tensors* inputs = nullptr;  ///< Timed in place of seeded inputs, and never changed.
};

struct TuneProgress {
  int case_index = 0;
  int cases = 0;
  std::string title;  ///< The kernel and its problem.
  int done = 0;
  int candidates = 0;       ///< Those of this case that are to be tried; it grows in a quick search.
  double seconds_left = 0;  ///< For all the cases, at the pace so far.
};

struct TuneReport {
  std::string title;
  TuningCase conditions;
  std::vector<Trial> trials;  ///< The whole space: finalists first, and by time within an outcome.
  bool estimated = false;     ///< There was no GPU, so nothing was timed or stored.
  int resumed = 0;            ///< Trials that came from the store.
  std::string checks;         ///< How the outputs were checked.
  std::string failure;        ///< Why there is no winner. Empty where there is one, or the shard holds no candidate.
  double seconds = 0;

  [[nodiscard]] int count(Outcome outcome) const;
  /// Null where nothing won.
  [[nodiscard]] const Trial* winner() const;
};

struct TuneOptions {
  DeviceOptions device;
  std::filesystem::path store;  ///< Empty: `TuningStore::default_file()`.
  bool quick = false;           ///< Search from a few starting points, and try only their neighbours.
  bool fresh = false;           ///< Time again what the store already holds.
  /// For the whole call. Each case still times one candidate and checks its finalists.
  std::optional<double> budget_seconds;
  double timeout_seconds = 5;  ///< One call that takes longer counts as a hang.
  int shard = 0;               ///< Of the valid configurations, take every `shards`th, from this one on.
  int shards = 1;
  // Called on the calling thread. Either may be empty.
  std::function<void(const TuneProgress&)> on_progress;
  std::function<void(const TuneReport&)> on_report;
};

/// One report for each case. Bad input throws `Error` before anything runs. A candidate that is wrong, hangs or
/// faults is a trial with that outcome.
std::vector<TuneReport> tune(const std::vector<TuneJob>& jobs, const TuneOptions& options = {});

}  // namespace tw
