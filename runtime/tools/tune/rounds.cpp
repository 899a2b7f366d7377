#include "runtime/tools/tune/rounds.h"

#include <algorithm>

namespace tw::tuning {

Rounds at_one_speed(Rounds rounds) {
  if (rounds.size() < 2) return rounds;  // A lone candidate's own noise would be scaled away.
  std::vector<double> totals(rounds.begin()->second.size());
  for (const auto& [candidate, times] : rounds) {
    for (std::size_t round = 0; round < totals.size(); ++round) totals[round] += times[round];
  }
  std::vector<double> sorted = totals;
  std::ranges::sort(sorted);
  const double usual = sorted[(sorted.size() - 1) / 2];
  for (auto& [candidate, times] : rounds) {
    for (std::size_t round = 0; round < totals.size(); ++round) {
      if (totals[round] > 0) times[round] *= usual / totals[round];
    }
  }
  return rounds;
}

}  // namespace tw::tuning
