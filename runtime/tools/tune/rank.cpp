// Tuning where there is no GPU.
#include <algorithm>
#include <cmath>

#include "dsl/base/text.h"
#include "runtime/call/describe.h"
#include "runtime/devices/staged_call.h"
#include "runtime/support/parallel.h"
#include "runtime/tools/tune/estimate.h"
#include "runtime/tools/tune/probe.h"
#include "runtime/tools/tune/search.h"
#include "runtime/tools/tune/session.h"
#include "tilewright/error.h"

namespace tw::tuning {
namespace {

constexpr std::int64_t probe_elements = 400'000;
constexpr std::size_t quick_candidates = 8;

void simulate(const Case& tuned, const Probe& probe, Trial& trial) {
  try {
    const auto device = runtime::open_simulator(tuned.target);
    const auto program = device->load(*tuned.kernel->trace(probe.problem.variant, trial.settings, tuned.target));
    trial.note = probe.faults(runtime::StagedCall(*device, *tuned.kernel, probe.problem, probe.inputs).run(*program));
    trial.outcome = trial.note.empty() ? Outcome::Estimated : Outcome::Wrong;
  } catch (const Error& error) {
    const bool refused = error.kind() <= Error::Kind::Refused;
    trial.outcome = refused ? Outcome::Skipped : Outcome::Failed;
    trial.note = concat(refused ? "it cannot be checked at a small size: " : "", error.what());
  }
}

}  // namespace

TuneReport rank_by_estimate(const Case& tuned, const TuneOptions& options, Meter& meter) {
  const Kernel& kernel = *tuned.kernel;
  const Variant& variant = tuned.problem.variant;
  const Probe probe(tuned, probe_elements);
  const Settings untuned = kernel.default_settings(variant, tuned.target);
  std::vector<Trial> trials;
  std::vector<std::size_t> first;
  for (const Settings& settings : tuned.space) {
    if (settings == untuned) first.push_back(trials.size());
    trials.push_back({.settings = settings});
  }
  const std::vector<std::size_t> order = Search(tuned.space).spread_out(first);
  const std::size_t wanted = options.quick ? std::min(quick_candidates, order.size()) : order.size();
  meter.candidates = static_cast<int>(wanted);

  std::mutex mutex;
  std::map<const Code*, std::size_t> first_with_code;
  std::atomic<bool> one_passed = false;
  runtime::parallel_for(std::ssize(order), [&](std::size_t place) {
    if (meter.cancelled || (one_passed && (place >= wanted || meter.out_of_time()))) return;
    Trial& trial = trials[order[place]];
    const Build& build = (*tuned.builds)[trial.settings];
    trial.content = build.content;
    std::unique_lock lock(mutex);
    const std::size_t twin = first_with_code.emplace(build.code, order[place]).first->second;
    lock.unlock();
    if (build.code == nullptr) {
      trial.outcome = build.failure;
      trial.note = build.reason;
    } else if (twin != order[place]) {
      trial.outcome = Outcome::Duplicate;
      trial.note = concat("the same code as ", runtime::describe(tuned.space[twin]));
    } else {
      simulate(tuned, probe, trial);
    }
    if (trial.outcome == Outcome::Estimated) {
      const auto program = kernel.trace(variant, trial.settings, tuned.target);
      trial.microseconds = estimate_microseconds(*program, build.code->compiled().plan, tuned.problem);
      one_passed = true;
    }
    if (place < wanted) ++meter.done;
  });

  TuneReport report = tuned.report;
  report.estimated = true;
  report.checks = concat("each candidate in the simulator, against ", probe.description);
  return conclude(tuned, std::move(report), std::move(trials));
}

}  // namespace tw::tuning
