// Reads what `ptxas -v` says.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tw::runtime {

/// The figures are for each thread.
struct EntryUsage {
  std::optional<int> registers;
  int stack_bytes = 0;
  int spilled_bytes = 0;
  std::vector<std::string> notes;  ///< Warnings and numbered notes, such as C7510 on a serialised `wgmma`.
};

/// By the entry's name. A note that names no entry goes to all.
std::map<std::string, EntryUsage> read_ptxas_log(const std::string& log);

}  // namespace tw::runtime
