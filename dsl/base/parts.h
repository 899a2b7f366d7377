// A space as the parts that are tuned one by one.
//
// With a `Config` of `chunk`, `first.block_T` and `second.block_T`, where both members have a space of their own,
// there are three parts of one parameter each. A configuration takes one candidate's values from every part, so three
// lists of 10 stand for 1,000 configurations. A kernel with a plain `Config` has a single part.
#pragma once

#include <string>
#include <vector>

#include "tilewright/kernel.h"

namespace tw {

struct Part {
  std::string name;                     ///< The member's. Empty for the parameters that are in no such member.
  std::vector<std::string> parameters;  ///< Those that it decides.
  std::vector<Candidate> candidates;    ///< Their values for the other parameters mean nothing here.

  /// Whether the two are the same in this part.
  [[nodiscard]] bool agree(const Settings& a, const Settings& b) const;
  /// Whether a candidate that breaks no constraint agrees with `settings`.
  [[nodiscard]] bool allows(const Settings& settings) const;
  /// `base`, with this part's values from `choice`.
  [[nodiscard]] Settings on_top_of(Settings base, const Settings& choice) const;
};

/// The part without a name comes first. `untuned` names the parameters.
std::vector<Part> split_into_parts(std::vector<Candidate> space, const Settings& untuned);

/// For each part, the untuned values if it allows them, and else the first that it does.
Settings starting_point(const std::vector<Part>& parts, const Settings& untuned);

/// One list, in which each candidate stands on top of the starting point.
std::vector<Candidate> join_parts(std::vector<Part> parts, const Settings& untuned);

}  // namespace tw
