// How threads move a copy that TMA does not.
#pragma once

#include "lowering/analysis/views.h"

namespace tw::lowering {

/// The elements in each access: the most that both sides allow.
Run thread_run(tile::CopyOp copy, Facts& facts);

/// Whether cp.async can do it, which moves at least 4 bytes and fills only with zeros.
bool suits_async_copy(tile::CopyOp copy, Facts& facts);

}  // namespace tw::lowering
