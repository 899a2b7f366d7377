// The instructions for each scalar op, with the maths functions that the hardware lacks built from those that it has.
#pragma once

#include "lowering/to_threads/emitter.h"

namespace tw::lowering {

/// For all but casts.
Value apply(Emitter& e, ScalarOp op, ArrayRef<Value> inputs);

}  // namespace tw::lowering
