// Proves that a block's stores to a tensor need no order among themselves.
#pragma once

#include "lowering/dialect/tiles.h"

namespace tw::lowering {

/// Whether a block only ever writes this tensor, and never one element twice.
bool is_written_once(Value tensor, tile::LaunchOp launch);

}  // namespace tw::lowering
