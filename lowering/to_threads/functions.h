// The maths functions that the hardware lacks, built from those that it has.
#pragma once

#include "lowering/to_threads/emitter.h"

namespace tw::lowering {

/// `op` is one of Floor to Cos.
Value apply_function(Emitter& e, ScalarOp op, Value x);

}  // namespace tw::lowering
