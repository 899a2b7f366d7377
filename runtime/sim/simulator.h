// Runs lowered code on the host, a warp at a time, and checks it as it goes.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "lowering/compile.h"
#include "runtime/call/bound_plan.h"

namespace tw::sim {

/// What plans are bound with: few, so that small problems give persistent loops several trips.
inline constexpr int multiprocessors = 4;

struct Options {
  std::int64_t step_limit = 200'000'000;  ///< Warp instructions in one block. wgmma and TMA count by their size.
  std::ostream* print_to = nullptr;       ///< Where kernels print; standard output if null.
};

/// The memory traffic of one source line.
struct LineTraffic {
  code::SourceLine where;
  std::int64_t shared_accesses = 0;  ///< Warp-wide instructions.
  std::int64_t bank_conflicts = 0;   ///< Passes beyond the fewest that those instructions could take.
  std::int64_t global_accesses = 0;
  std::int64_t uncoalesced_sectors = 0;  ///< 32-byte sectors beyond the fewest that could hold the bytes moved.
};

struct Statistics {
  std::int64_t steps = 0;
  std::vector<LineTraffic> traffic;
};

/// Runs every launch in order. The first fault throws `Error` of kind `Failure`, with the user's file and line,
/// the buffer, and both parties where there are two.
Statistics simulate(const lowering::Lowered& lowered, const runtime::BoundPlan& bound, const Options& options = {});

}  // namespace tw::sim
