// Spreads a reference's outer loop over the host's cores.
#pragma once

#include <cstdint>
#include <functional>

namespace kernels::exact {

/// Calls `body` for each index below `count`, in no set order. `cost` is roughly the operations of one call: a
/// loop too small to repay starting threads runs in place. `body` must not throw.
void parallel_for(std::int64_t count, std::int64_t cost, const std::function<void(std::int64_t)>& body);

}  // namespace kernels::exact
