// Times that were taken in turns, on a GPU whose clock moves.
#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace tw::tuning {

/// For each candidate, a time in every round.
using Rounds = std::map<std::size_t, std::vector<double>>;

/// Scales each round so that it takes as long as the median round. Under load an H100 jumps between clocks that lie
/// some 10% apart, and a plain median would tell only on which side of a jump a candidate's middle sample fell.
Rounds at_one_speed(Rounds rounds);

}  // namespace tw::tuning
