// Requests whose values are lists or ranges, as `tune` and `export` take them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tilewright/request.h"

namespace tw::runtime {

/// The values to which parameters are held.
using Pins = std::map<std::string, std::vector<int>>;

struct Expansion {
  std::vector<Request> requests;  ///< One for each combination of the values that are not parameters.
  Pins pins;
};

/// Reads "3,4" as a list, "1024..8192" as every doubling up to and with the end, and the name of another value as
/// that value. Throws `Error`.
Expansion expand(const Kernel& kernel, const Request& request);

}  // namespace tw::runtime
