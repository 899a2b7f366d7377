// A kernel that adds into its output, with a configuration for each way in which a candidate can go wrong.
#pragma once

#include "tilewright/kernel.h"

namespace test_driver {

/// The values of the parameter `flaw`. The flawed configurations do the least work.
enum Flaw { none, skips_work, skips_work_when_large, never_ends, faults };

/// total[T, D] += x[T, D], in f32. Its code ignores the parameter `stages`.
tw::Kernel accumulate();

/// total += 3 x, in three launches of `accumulate`. The members `first` and `second` have its parameters and space,
/// and the last launch has only `block_T`.
tw::Kernel thrice();

}  // namespace test_driver
