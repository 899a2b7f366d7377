// Which configurations to try first, for sweeps that may not try them all.
#pragma once

#include <cstddef>
#include <vector>

#include "tilewright/kernel.h"

namespace tw::tuning {

/// A space of valid configurations, in which a step is a move to a parameter's next value.
class Search {
 public:
  explicit Search(const std::vector<Settings>& space);

  /// Every index: those in `first`, then a few that are each the farthest from all before, then the rest in a
  /// seeded shuffle.
  [[nodiscard]] std::vector<std::size_t> spread_out(const std::vector<std::size_t>& first) const;

  /// For each parameter and each of its other values up to two steps away, the closest configuration with that
  /// value. Where a constraint ties two parameters, both change.
  [[nodiscard]] std::vector<std::size_t> neighbours(std::size_t index) const;

 private:
  [[nodiscard]] int distance(std::size_t a, std::size_t b) const;

  std::vector<std::vector<int>> points_;  ///< For each parameter, its value's place among that parameter's values.
};

}  // namespace tw::tuning
