#include "runtime/tools/tune/trials.h"

#include <algorithm>
#include <cmath>

#include "dsl/base/text.h"
#include "runtime/call/describe.h"
#include "runtime/tuned/records.h"
#include "tilewright/error.h"

namespace tw::tuning {
namespace {

constexpr double long_call_microseconds = 2000;  // One such call is a fair sample.
constexpr double loser_factor = 1.5;
constexpr double loser_margin_microseconds = 30;  // A lone call also pays for its launch.
constexpr double save_every_seconds = 0.2;        // Each write waits for the disk.

}  // namespace

Trials::Trials(const Case& tuned, const Session& session, const std::vector<TuningRecord>& stored)
    : case_(tuned), session_(session) {
  for (const auto& [conditions, trial] : stored) {
    if (conditions == tuned.report.conditions) stored_[{trial.settings, trial.content}] = trial;
  }
}

bool Trials::stored(std::size_t index) const {
  const auto next = stored_.lower_bound({trials_[index].settings, ""});
  return !session_.options.fresh && next != stored_.end() && next->first.first == trials_[index].settings;
}

std::vector<std::size_t> Trials::ranking() const {
  std::vector<std::size_t> timed;
  for (const auto& [microseconds, index] : by_time_) timed.push_back(index);
  return timed;
}

std::optional<std::size_t> Trials::leader() const {
  for (const auto& [microseconds, index] : by_time_) {
    if (trials_[index].outcome == Outcome::Finalist) return index;
  }
  return std::nullopt;
}

std::set<Settings> Trials::stored_finalists() const {
  std::set<Settings> finalists;
  for (const auto& [key, trial] : stored_) {
    if (trial.outcome == Outcome::Finalist && !session_.options.fresh) finalists.insert(trial.settings);
  }
  return finalists;
}

std::optional<std::size_t> Trials::stored_base(const Part& part) const {
  const auto other_parts = [&](const Trial& trial) { return part.on_top_of(trial.settings, case_.start); };
  std::map<Settings, int> counts;
  for (const auto& [key, trial] : stored_) ++counts[other_parts(trial)];
  std::optional<std::size_t> base;
  int most = 1;  // A trial counts itself.
  for (const std::size_t index : ranking()) {
    const Trial& trial = trials_[index];
    if (!stored(index) || !stored_.contains({trial.settings, trial.content})) continue;
    if (const int count = counts[other_parts(trial)]; count > most) {
      most = count;
      base = index;
    }
  }
  return base;
}

Bench& Trials::bench() { return bench_ ? *bench_ : bench_.emplace(session_.gpu, case_, session_.options); }

bool Trials::attempt(std::size_t index, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    reject(index, error.kind() == Error::Kind::Refused ? Outcome::Refused : Outcome::Failed, error.what());
    return false;
  }
}

void Trials::reject(std::size_t index, Outcome outcome, const std::string& note) {
  Trial& trial = trials_[index];
  by_time_.erase({trial.microseconds, index});
  trial.outcome = outcome;
  trial.note = note;
  std::ranges::replace(trial.note, '\n', ' ');
  trial.microseconds = trial.spread = trial.samples = 0;
  unsaved_.insert(index);
}

void Trials::set_time(std::size_t index, std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t last = samples.size() - 1;
  const double median = std::max(samples[last / 2], 0.01);  // With nothing to do, a call may take no time.
  Trial& trial = trials_[index];
  trial.outcome = Outcome::Timed;
  by_time_.erase({trial.microseconds, index});
  trial.microseconds = std::round(median * 100) / 100;
  by_time_.emplace(trial.microseconds, index);
  trial.spread = std::round((samples[last - last / 4] - samples[last / 4]) / median * 1e4) / 1e4;
  trial.samples = static_cast<int>(samples.size());
  unsaved_.insert(index);
}

bool Trials::passes_probe(std::size_t index) {
  if (probed_.contains(index)) return true;
  // What does not compile for a narrower variant is left to the check at full size.
  const Code* small = (*bench().probe().builds)[trials_[index].settings].code;
  std::string faults;
  if (small != nullptr && !attempt(index, [&] { faults = bench().check(*small); })) return false;
  if (!faults.empty()) reject(index, Outcome::Wrong, faults);
  return faults.empty() && probed_.insert(index).second;
}

void Trials::screen(std::size_t index, double handicap) {
  Trial& trial = trials_[index];
  const Build& build = (*case_.builds)[trial.settings];
  trial.content = build.content;
  if (build.code == nullptr) {
    trial.outcome = build.failure;
    trial.note = build.reason;
    return;
  }
  if (const auto [first, is_new] = first_with_code_.emplace(build.code, index); !is_new) {
    trial.outcome = Outcome::Duplicate;
    trial.note = concat("the same code as ", runtime::describe(trials_[first->second].settings));
    return;
  }
  if (stored(index) && stored_.contains({trial.settings, trial.content})) {
    trial = stored_.at({trial.settings, trial.content});
    if (has_time(trial.outcome)) by_time_.emplace(trial.microseconds, index);
    ++resumed_;
    return;
  }
  trial.registers = build.code->machine_code().registers;
  trial.local_bytes = build.code->machine_code().local_bytes;
  const auto time_briefly = [&](Workload& workload, const runtime::Executable& program) {
    double lone = workload.time_once(program);
    // A host that is busy compiling can be late with a launch, and a short call would take the blame.
    if (lone < long_call_microseconds) lone = std::min(lone, workload.time_once(program));
    const double best = any_timed() ? by_time_.begin()->first + handicap : lone;
    const bool enough = lone > long_call_microseconds || lone > loser_factor * best + loser_margin_microseconds;
    set_time(index, enough ? std::vector{lone} : workload.time(program, std::min(best, lone), /*samples=*/2));
  };
  // A probe of another variant costs a second compile, which only the finalists get.
  if (bench().probe().builds != case_.builds || passes_probe(index)) {
    attempt(index, [&] { bench().run(*build.code, time_briefly); });
  }
  if (seconds_since(saved_at_) > save_every_seconds) save();
}

void Trials::save() {
  std::vector<TuningRecord> records;
  const std::string date = current_date();
  for (const std::size_t index : unsaved_) {
    if (!is_measured(trials_[index].outcome)) continue;
    trials_[index].date = date;
    records.push_back({case_.report.conditions, trials_[index]});
  }
  if (!records.empty()) session_.store.add(records);
  unsaved_.clear();
  saved_at_ = Clock::now();
}

std::string Trials::checks() const {
  if (!bench_) return {};
  const bool each = bench_->probe().builds == case_.builds;
  std::string small = concat(each ? "each candidate" : "the finalists", " against ", bench_->probe().description);
  if (!witness_) return small;
  return concat(small, "; the finalists at full size against ", runtime::describe(trials_[*witness_].settings));
}

}  // namespace tw::tuning
