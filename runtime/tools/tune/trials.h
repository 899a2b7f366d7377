// The trials of one case on the GPU: screens each candidate, then lets the fastest compete.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "runtime/tools/tune/bench.h"
#include "runtime/tools/tune/session.h"

namespace tw::tuning {

/// Candidates go by their place in `all()`.
class Trials {
 public:
  Trials(const Case& tuned, const Session& session, const std::vector<TuningRecord>& stored);

  [[nodiscard]] const std::vector<Trial>& all() const { return trials_; }
  [[nodiscard]] bool tried(std::size_t index) const { return trials_[index].outcome != Outcome::Skipped; }
  /// Whether the store holds a result for these settings, though perhaps for an earlier form of the kernel.
  [[nodiscard]] bool stored(std::size_t index) const;
  /// Those that have a time, fastest first.
  [[nodiscard]] std::vector<std::size_t> ranking() const;
  [[nodiscard]] bool any_timed() const { return !by_time_.empty(); }
  /// The fastest finalist.
  [[nodiscard]] std::optional<std::size_t> leader() const;
  /// Whether nothing has run, and the store's finalists have met everything that has been screened.
  [[nodiscard]] bool finals_are_stored() const;
  [[nodiscard]] std::set<Settings> stored_finalists() const;
  /// Of the trials that came from the store, the one on top of which it holds the most of this part's candidates.
  [[nodiscard]] std::optional<std::size_t> stored_base(const Part& part) const;
  [[nodiscard]] int resumed() const { return resumed_; }
  [[nodiscard]] std::string checks() const;

  std::vector<std::size_t> enter(std::vector<Settings> batch) { return tuning::enter(trials_, std::move(batch)); }
  /// Takes the stored result, or checks the candidate on the probe and times it briefly. `handicap` is the time, in
  /// microseconds, that it is known to lose in the parts that are not being swept.
  void screen(std::size_t index, double handicap = 0);
  /// Times the fastest few in turns, and checks the best of them at full size.
  void hold_finals();
  /// Writes new results to the store.
  void save();

 private:
  Bench& bench();
  [[nodiscard]] const Code& code(std::size_t index) const { return *(*case_.builds)[trials_[index].settings].code; }
  /// False if `work` throws; the candidate has then failed.
  bool attempt(std::size_t index, const std::function<void()>& work);
  void reject(std::size_t index, Outcome outcome, const std::string& note);
  void set_time(std::size_t index, std::vector<double> samples);
  bool passes_probe(std::size_t index);
  void time_in_turns(std::vector<std::size_t> field);
  bool call_witness(std::optional<std::size_t> except);
  bool call_second_witness(std::size_t except);
  std::string difference_from_witness(std::size_t index);
  bool passes_full_size(std::size_t index);

  const Case& case_;
  const Session& session_;
  std::map<std::pair<Settings, std::string>, Trial> stored_;  ///< By settings and content.
  std::vector<Trial> trials_;
  std::set<std::pair<double, std::size_t>> by_time_;  ///< Those that have a time.
  std::map<const Code*, std::size_t> first_with_code_;
  std::set<std::size_t> probed_;
  std::set<std::size_t> unsaved_;
  Clock::time_point saved_at_;
  int resumed_ = 0;
  std::optional<Bench> bench_;  ///< Made on first use, which a sweep that is wholly stored never comes to.
  std::optional<std::size_t> witness_;
};

}  // namespace tw::tuning
