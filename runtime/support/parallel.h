// Spreads independent work over the cores.
#pragma once

#include <cstdint>
#include <functional>

namespace tw::runtime {

/// The cores that this process may use.
int core_count();

/// Calls `work` for 0 to `count` - 1, starting them in that order. After an exception no more are started, and
/// the one from the lowest index is thrown here.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

}  // namespace tw::runtime
