// The layouts of a launch, element by element, for `explain`.
#pragma once

#include "lowering/passes/passes.h"

namespace tw::lowering {

/// Adds each distinct fragment layout and each shared buffer to the report. It runs after `allocate-shared`.
void draw_layouts(tile::LaunchOp launch, LaunchReport& report);

}  // namespace tw::lowering
