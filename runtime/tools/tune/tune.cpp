// Runs several cases side by side, so that the cores compile and make inputs for some while the GPU times another.
#include "tilewright/tune.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>

#include "dsl/base/text.h"
#include "runtime/support/errors.h"
#include "runtime/support/parallel.h"
#include "runtime/tools/tune/bench.h"
#include "runtime/tools/tune/dense.h"
#include "runtime/tools/tune/session.h"

namespace tw {
namespace tuning {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_bytes_at_once = std::size_t{6} << 30;
constexpr double budget_before_finals = 0.8;

void check_options(const TuneOptions& options) {
  const auto require = [](bool condition, const char* message) {
    if (!condition) runtime::bad_input(message);
  };
  require(options.shard >= 0 && options.shard < options.shards, "the shard must be from 0 to one less than the shards");
  require(options.timeout_seconds > 0, "the timeout must be more than 0 seconds");
  require(options.budget_seconds.value_or(0) >= 0, "the budget must be 0 seconds or more");
}

class Scheduler {
 public:
  using Work = std::function<TuneReport(const Case&, Meter&)>;

  Scheduler(std::vector<Case> cases, const TuneOptions& options, Clock::time_point start, std::size_t lanes)
      : cases_(std::move(cases)), options_(options), start_(start), lanes_(lanes), meters_(cases_.size()) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() {
    for (Meter& meter : meters_) meter.cancelled = true;
  }

  std::vector<TuneReport> run(const Work& work) {
    std::vector<TuneReport> reports;
    while (reports.size() < cases_.size()) {
      while (has_room()) begin_next(work);
      const std::size_t oldest = reports.size();
      if (results_[oldest].wait_for(20ms) == std::future_status::ready) {
        reports.push_back(results_[oldest].get());
        cases_[oldest].builds.reset();
        if (options_.on_report) options_.on_report(reports.back());
      } else if (options_.on_progress && meters_[oldest].candidates > 0) {
        options_.on_progress(progress(oldest));
      }
    }
    return reports;
  }

 private:
  [[nodiscard]] bool running(std::size_t index) const {
    return results_[index].valid() && results_[index].wait_for(0s) != std::future_status::ready;
  }

  [[nodiscard]] bool has_room() const {
    if (results_.size() == cases_.size()) return false;
    const auto bytes_in = [&](std::size_t index) { return bytes_of(*cases_[index].kernel, cases_[index].problem); };
    std::size_t busy = 0;
    std::size_t bytes = bytes_in(results_.size());
    for (std::size_t index = 0; index < results_.size(); ++index) {
      if (!running(index)) continue;
      ++busy;
      bytes += bytes_in(index);
    }
    return busy == 0 || (busy < lanes_ && bytes <= most_bytes_at_once);
  }

  [[nodiscard]] double budget_left() const {
    return options_.budget_seconds.value_or(std::numeric_limits<double>::infinity()) - seconds_since(start_);
  }

  void begin_next(const Work& work) {
    const std::size_t index = results_.size();
    const std::size_t waves_left = (cases_.size() - index + lanes_ - 1) / lanes_;
    Meter& meter = meters_[index];
    meter.start = Clock::now();
    meter.allowed_seconds = budget_before_finals * budget_left() / static_cast<double>(waves_left);
    results_.push_back(std::async(std::launch::async, [work, &meter, &tuned = cases_[index]] {
      TuneReport report = work(tuned, meter);
      report.seconds = seconds_since(meter.start);
      return report;
    }));
  }

  [[nodiscard]] TuneProgress progress(std::size_t current) const {
    double cases_done = 0;
    for (std::size_t index = 0; index < results_.size(); ++index) {
      cases_done += running(index) ? meters_[index].done / (meters_[index].candidates + 1.0) : 1;
    }
    const double cases_left = static_cast<double>(cases_.size()) - cases_done;
    const double at_this_pace = cases_done > 0 ? seconds_since(start_) * cases_left / cases_done : 0;
    return {.case_index = static_cast<int>(current),
            .cases = static_cast<int>(cases_.size()),
            .title = cases_[current].report.title,
            .done = meters_[current].done,
            .candidates = meters_[current].candidates,
            .seconds_left = std::max(0.0, std::min(at_this_pace, budget_left()))};
  }

  std::vector<Case> cases_;
  const TuneOptions& options_;
  Clock::time_point start_;
  std::size_t lanes_;
  std::vector<Meter> meters_;
  std::vector<std::future<TuneReport>> results_;  ///< Last, as it waits for the threads that use the rest.
};

}  // namespace
}  // namespace tuning

int TuneReport::count(Outcome outcome) const {
  return static_cast<int>(std::ranges::count(trials, outcome, &Trial::outcome));
}

const Trial* TuneReport::winner() const {
  const Outcome winning = estimated ? Outcome::Estimated : Outcome::Finalist;
  return !trials.empty() && trials.front().outcome == winning ? &trials.front() : nullptr;
}

std::vector<TuneReport> tune(const std::vector<TuneJob>& jobs, const TuneOptions& options) {
  using namespace tuning;
  check_options(options);
  const auto start = Clock::now();
  const DeviceKind kind =
      options.device.kind ? *options.device.kind : runtime::compile_target({.ordinal = options.device.ordinal}).kind;
  if (kind == DeviceKind::Sim) {
    const runtime::DeviceInfo device = runtime::open_device(options.device)->info();
    return Scheduler(plan_cases(jobs, options, device), options, start, /*lanes=*/1)
        .run([&](const Case& tuned, Meter& meter) { return rank_by_estimate(tuned, options, meter); });
  }
  SharedGpu gpu{.remote = std::make_shared<RemoteGpu>(options.device, options.timeout_seconds)};
  std::vector<Case> cases = plan_cases(jobs, options, gpu.remote->info());
  TuningStore store(options.store.empty() ? TuningStore::default_file() : options.store);
  TaskPool compilers(runtime::core_count());
  const Session session{options, compilers, gpu, store};
  return Scheduler(std::move(cases), options, start, std::clamp(runtime::core_count() / 2, 2, 6))
      .run([&](const Case& tuned, Meter& meter) { return measure(tuned, session, meter); });
}

}  // namespace tw
