// The order in which a case's candidates are tried. Every sweep first climbs from a few starting points toward the
// fastest, so that one cut short by `quick` or by a budget has spent its time well. A full sweep then tries the rest.
#include <algorithm>

#include "runtime/tools/tune/search.h"
#include "runtime/tools/tune/trials.h"
#include "runtime/tuned/lookup.h"

namespace tw::tuning {
namespace {

constexpr std::size_t starting_points = 8;
constexpr std::size_t leaders = 2;  // Whose neighbours are tried.
constexpr double leader_margin = 1.1;

class Sweep {
 public:
  Sweep(const Case& tuned, const Session& session, Meter& meter)
      : case_(tuned),
        session_(session),
        meter_(meter),
        records_(session.store.records(tuned.kernel->name)),
        trials_(tuned, session, records_),
        search_(tuned.space) {}

  TuneReport run() {
    TuneReport report = case_.report;
    try {
      explore();
      wanted_.reset();
      if (!meter_.cancelled) trials_.hold_finals();
    } catch (const BenchFailure& failure) {
      report.failure = failure.what();
    }
    trials_.save();
    report.resumed = trials_.resumed();
    report.checks = trials_.checks();
    return conclude(case_, std::move(report), trials_.all());
  }

 private:
  using Indices = std::vector<std::size_t>;

  void explore() {
    const Indices order = search_.spread_out(favourites());
    if (!session_.options.quick) work_ahead(order, /*first_rank=*/1000);
    Indices stored = order;
    std::erase_if(stored, [&](std::size_t index) { return !trials_.stored(index); });
    screen(stored);
    for (std::size_t next = 0; next < order.size() && (next == 0 || !trials_.any_timed());) {
      const std::size_t end = std::min(next + starting_points, order.size());
      screen(Indices(order.begin() + next, order.begin() + end));
      next = end;
    }
    for (Indices near = untried_neighbours(); !near.empty() && !must_stop(); near = untried_neighbours()) screen(near);
    if (!session_.options.quick) screen(order);
  }

  /// The default, and what was tuned earlier for the nearest sizes, by whichever compiler.
  [[nodiscard]] Indices favourites() const {
    std::vector<Settings> choices = earlier_choices(*case_.kernel, case_.report.conditions, case_.target, records_);
    choices.push_back(case_.kernel->default_settings(case_.problem.variant, case_.target));
    Indices indices;
    for (const Settings& settings : choices) {
      const auto found = std::ranges::find(case_.space, settings);
      if (found != case_.space.end()) indices.push_back(found - case_.space.begin());
    }
    return indices;
  }

  [[nodiscard]] Indices untried_neighbours() const {
    const Indices ranked = trials_.ranking();
    Indices near;
    for (std::size_t place = 0; place < std::min(leaders, ranked.size()); ++place) {
      if (trials_.all()[ranked[place]].microseconds > leader_margin * trials_.all()[ranked[0]].microseconds) break;
      for (const std::size_t index : search_.neighbours(ranked[place])) {
        if (!trials_.tried(index) && std::ranges::count(near, index) == 0) near.push_back(index);
      }
    }
    return near;
  }

  /// Ranks go by place in the batch, so the cases that run side by side share the cores evenly.
  void work_ahead(const Indices& batch, int first_rank) {
    for (const std::size_t index : batch) {
      if (trials_.tried(index)) continue;
      session_.compilers.submit(first_rank++, [wanted = std::weak_ptr(wanted_), settings = case_.space[index],
                                               assemble = !trials_.stored(index)] {
        const auto builds = wanted.lock();
        const Code* code = builds ? (**builds)[settings].code : nullptr;
        if (code != nullptr && assemble) static_cast<void>(code->machine_code());
      });
      planned_.insert(index);
    }
    meter_.candidates = static_cast<int>(planned_.size());
  }

  void screen(const Indices& batch) {
    if (must_stop()) return;
    work_ahead(batch, /*first_rank=*/1);
    for (const std::size_t index : batch) {
      if (must_stop()) return;
      if (trials_.tried(index)) continue;
      trials_.screen(index);
      ++meter_.done;
    }
  }

  [[nodiscard]] bool must_stop() const { return meter_.cancelled || (meter_.out_of_time() && trials_.any_timed()); }

  const Case& case_;
  const Session& session_;
  Meter& meter_;
  std::vector<TuningRecord> records_;
  Trials trials_;
  Search search_;
  std::set<std::size_t> planned_;
  /// Compiles that have not started when this goes are dropped.
  std::shared_ptr<std::shared_ptr<Builds>> wanted_ = std::make_shared<std::shared_ptr<Builds>>(case_.builds);
};

}  // namespace

TuneReport measure(const Case& tuned, const Session& session, Meter& meter) {
  return Sweep(tuned, session, meter).run();
}

}  // namespace tw::tuning
