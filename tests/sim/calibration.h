// Small programs that pin the simulator's reading of the instruction set to what an H100 does. They assume nothing
// about layouts: memory is filled with noise and dumped as it lies, so any other reading gives other bytes.
#pragma once

#include <map>
#include <string>

#include "tests/sim/assembler.h"

namespace tw::testing {

/// By name. Each leaves its result in its last tensor.
std::map<std::string, Assembler> calibration_programs();

}  // namespace tw::testing
