// Five kernels that the language was not designed around. docs/gallery.md gives their contracts.
#pragma once

#include <vector>

#include "tilewright/kernel.h"

namespace gallery {

/// With their tuned results.
std::vector<tw::Kernel> all();

tw::Kernel attention();
tw::Kernel cross_entropy();
tw::Kernel rmsnorm();
tw::Kernel rotary();
tw::Kernel grouped_gemm();

}  // namespace gallery
