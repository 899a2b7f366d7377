#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "runtime/cli/tuning_commands.h"
#include "runtime/support/errors.h"
#include "runtime/support/parse.h"
#include "runtime/tools/tune/session.h"

namespace tw::cli {
namespace {

/// On a terminal it redraws one line. In a log it adds a line every few seconds.
class ProgressBar {
 public:
  void show(const TuneProgress& progress) {
    const bool same_case = progress.case_index == case_index_;
    if (same_case && tuning::seconds_since(shown_at_) < (on_terminal_ ? 0.1 : 5)) return;
    case_index_ = progress.case_index;
    shown_at_ = tuning::Clock::now();
    constexpr int width = 20;
    const int filled = std::min(width, width * progress.done / progress.candidates);
    clear();
    std::cerr << "case " << progress.case_index + 1 << "/" << progress.cases << " [" << std::string(filled, '#')
              << std::string(width - filled, '.') << "] " << progress.done << "/" << progress.candidates
              << " candidates";
    if (progress.seconds_left > 0) std::cerr << ", " << std::ceil(progress.seconds_left) << " s left";
    std::cerr << (on_terminal_ ? "" : "\n") << std::flush;
  }

  void clear() const { std::cerr << (on_terminal_ ? "\r\033[K" : ""); }

 private:
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  int case_index_ = -1;
  tuning::Clock::time_point shown_at_;
};

/// Shard N is shard 0, so a job array may count from either.
void read_shard(const std::string& text, TuneOptions& options) {
  const std::size_t slash = text.find('/');
  const int index = runtime::parse_number<int>(text.substr(0, slash)).value_or(-1);
  const int count = slash == std::string::npos ? 0 : runtime::parse_number<int>(text.substr(slash + 1)).value_or(0);
  if (count < 1 || index < 0 || index > count) {
    runtime::bad_input("--shard takes I/N, with I from 0 to N-1 or from 1 to N, but got '", text, "'");
  }
  options.shard = index % count;
  options.shards = count;
}

}  // namespace

int execute(const TuneCommand& command, const Kernels& kernels) {
  TuneOptions options = command.options;
  options.device = command.common.device;
  if (command.budget >= 0) options.budget_seconds = command.budget;
  if (!command.shard.empty()) read_shard(command.shard, options);

  const std::vector<Selected> cases = select_cases(kernels, command.selection, command.common.request);
  std::vector<Tensors> inputs(cases.size());
  std::vector<TuneJob> jobs;
  for (const auto& [kernel, request, own_file] : cases) {
    const std::string& file = command.inputs.empty() ? own_file : command.inputs;
    if (!file.empty()) inputs[jobs.size()] = read_inputs(*kernel, file);
    jobs.push_back({kernel, request, file.empty() ? nullptr : &inputs[jobs.size()]});
  }

  ProgressBar bar;
  options.on_progress = [&](const TuneProgress& progress) { bar.show(progress); };
  options.on_report = [&](const TuneReport& report) {
    bar.clear();
    std::cout << format_report(report, command.top, command.verbose) << std::endl;
  };
  const auto start = tuning::Clock::now();
  const std::vector<TuneReport> reports = tune(jobs, options);

  const auto store = options.store.empty() ? TuningStore::default_file() : options.store;
  std::cout << reports.size() << (reports.size() == 1 ? " case in " : " cases in ")
            << concat(std::round(tuning::seconds_since(start) * 10) / 10) << " s; "
            << (reports.front().estimated ? "with no GPU, nothing was measured or stored"
                                          : "the results are in " + store.string())
            << '\n';
  int status = 0;
  for (const TuneReport& report : reports) {
    if (report.failure.empty()) continue;
    std::cerr << "error: " << report.title << ": " << report.failure << '\n';
    status = 1;
  }
  return status;
}

}  // namespace tw::cli
