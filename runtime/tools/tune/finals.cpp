// The last part of a sweep. At full size a float64 reference would take minutes, so finalists are compared with a
// witness: another configuration, which has passed the probe.
#include <algorithm>
#include <ranges>

#include "dsl/base/text.h"
#include "runtime/call/describe.h"
#include "runtime/tools/tune/rounds.h"
#include "runtime/tools/tune/trials.h"
#include "runtime/tuned/records.h"

namespace tw::tuning {
namespace {

constexpr std::size_t field_size = 8;
constexpr double field_margin = 1.2;  // Of the best time: more than throttling can add to a screening.
constexpr int finalists = 2;          // The second serves if a later kernel drops the first from its space.
constexpr int fewest_rounds = 5;
constexpr int most_rounds = 11;
constexpr double rounds_seconds = 0.25;

}  // namespace

// Finalists of different dates come from different shards or sweeps, and have not met.
bool Trials::finals_are_stored() const {
  std::string latest;
  for (const Trial& trial : trials_) latest = std::max(latest, trial.date);
  auto chosen = trials_ | std::views::filter([](const Trial& trial) { return trial.outcome == Outcome::Finalist; });
  return !bench_ && !chosen.empty() && std::ranges::all_of(chosen, [&](const Trial& t) { return t.date == latest; });
}

void Trials::time_in_turns(std::vector<std::size_t> field) {
  const double pace = trials_[field.front()].microseconds;
  Rounds samples;
  const std::scoped_lock turn(session_.gpu.turn);
  const auto start = Clock::now();
  for (int round = 0; round < most_rounds; ++round) {
    if (round >= fewest_rounds && seconds_since(start) > rounds_seconds) break;
    for (const std::size_t index : field) {
      const auto sample = [&](Workload& workload, const runtime::Executable& program) {
        samples[index].push_back(workload.time(program, pace, 1).at(0));
      };
      if (has_time(trials_[index].outcome)) attempt(index, [&] { bench().run(code(index), sample); });
    }
    std::ranges::rotate(field, field.begin() + 1);  // Nobody always meets the GPU rested.
  }
  std::erase_if(samples, [&](const auto& own) { return !has_time(trials_[own.first].outcome); });
  for (const auto& [index, times] : at_one_speed(samples)) set_time(index, times);
}

// The default is the best tested configuration, and after it the slowest is the least likely to skip work.
bool Trials::call_witness(std::optional<std::size_t> except) {
  std::vector<std::size_t> order = ranking();
  const Settings untuned = case_.kernel->default_settings(case_.problem.variant, case_.target);
  std::ranges::sort(order, {}, [&](std::size_t index) {
    return std::pair(trials_[index].settings != untuned, -trials_[index].microseconds);
  });
  for (const std::size_t index : order) {
    if (index == except || index == witness_ || !passes_probe(index)) continue;
    witness_ = index;
    return true;
  }
  return false;
}

// A short sweep may have timed only two.
bool Trials::call_second_witness(std::size_t except) {
  for (std::size_t next = 0; !call_witness(except); screen(next)) {
    while (next < trials_.size() && tried(next)) ++next;
    if (next == trials_.size()) return false;
  }
  return true;
}

std::string Trials::difference_from_witness(std::size_t index) {
  std::string difference = "could not be compared";
  const std::scoped_lock turn(session_.gpu.turn);  // No other case may lose the worker between the two runs.
  const auto keep = [](Workload& workload, const auto& program) { workload.keep_outputs(program); };
  const auto compare = [&](Workload& workload, const auto& program) { difference = workload.difference(program); };
  if (attempt(*witness_, [&] { bench().run(code(*witness_), keep); })) {
    attempt(index, [&] { bench().run(code(index), compare); });
  }
  return difference;
}

bool Trials::passes_full_size(std::size_t index) {
  if (!witness_ || witness_ == index || !has_time(trials_[*witness_].outcome)) {
    if (!call_witness(index)) witness_ = index;  // Alone, it is still checked for NaN and for running alike twice.
  }
  std::size_t loser = index;
  std::size_t against = *witness_;
  const std::string difference = difference_from_witness(index);
  if (difference.empty()) return true;
  if (!has_time(trials_[index].outcome)) return false;
  if (!has_time(trials_[against].outcome)) return passes_full_size(index);  // The witness itself hung or faulted.
  if (against != index) {
    // Either of the two may be wrong, so a second witness decides.
    if (!call_second_witness(index)) {
      throw BenchFailure(concat(runtime::describe(trials_[index].settings), " and ",
                                runtime::describe(trials_[against].settings), " disagree at full size (", difference,
                                "), and no third configuration can decide"));
    }
    if (difference_from_witness(index).empty()) std::swap(loser, against);
    if (!has_time(trials_[*witness_].outcome)) return passes_full_size(index);
  }
  if (has_time(trials_[loser].outcome)) {
    reject(loser, Outcome::Wrong,
           concat("at full size, against ", runtime::describe(trials_[against].settings), ": ", difference));
  }
  return loser != index;
}

void Trials::hold_finals() {
  if (finals_are_stored()) return;
  for (std::size_t index = 0; index < trials_.size(); ++index) {
    if (trials_[index].outcome != Outcome::Finalist) continue;
    trials_[index].outcome = Outcome::Timed;
    unsaved_.insert(index);
  }
  // Each pass chooses a finalist or rejects its whole field.
  for (int chosen = 0; chosen == 0 && any_timed();) {
    std::vector<std::size_t> field = ranking();
    const double limit = field_margin * trials_[field.front()].microseconds;
    field.resize(std::min(field.size(), field_size));
    while (field.size() > finalists && trials_[field.back()].microseconds > limit) field.pop_back();
    for (const std::size_t index : field) {
      session_.compilers.submit(0, [builds = bench().probe().builds, settings = trials_[index].settings] {
        if (const Code* small = (*builds)[settings].code) static_cast<void>(small->machine_code());
      });
    }
    time_in_turns(field);
    for (const std::size_t index : ranking()) {
      if (chosen == finalists || std::ranges::count(field, index) == 0 || !has_time(trials_[index].outcome)) continue;
      if (!passes_probe(index) || !passes_full_size(index)) continue;
      trials_[index].outcome = Outcome::Finalist;
      ++chosen;
    }
    chosen = static_cast<int>(std::ranges::count(trials_, Outcome::Finalist, &Trial::outcome));
  }
}

}  // namespace tw::tuning
