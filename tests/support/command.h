// Runs the command line as a user would.
#pragma once

#include <string>
#include <vector>

#include "runtime/support/process.h"
#include "tilewright/kernel.h"

namespace support {

using tw::runtime::Finished;

/// Runs build/bin/tilewright. The line is split at spaces.
Finished run_command(const std::string& line);

/// The same commands in this process, on other kernels.
Finished run_command(const std::string& line, const std::vector<tw::Kernel>& kernels);

}  // namespace support
