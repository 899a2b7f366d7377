// The command line, for any set of kernels.
#pragma once

#include <vector>

#include "tilewright/kernel.h"

namespace tw {

/// Runs the command that the arguments name. Returns the exit status: 0 done, 1 a wrong result or a failure,
/// 2 bad usage or input. Never throws.
int main(int argc, const char* const* argv, const std::vector<Kernel>& kernels);

}  // namespace tw
