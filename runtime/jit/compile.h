// From a traced program to PTX, through the cache on disk. Safe to call from several threads and processes.
#pragma once

#include <cstdint>
#include <string>

#include "dsl/ir/op_list.h"
#include "lowering/launch_plan.h"

namespace tw::runtime {

struct Compiled {
  plan::Plan plan;
  std::string ptx;  ///< With no line table, so it does not depend on where the kernel's source stands.
};

/// `Stressed` code is for finding races on a GPU: see `lowering::add_stress`.
enum class Timing : std::uint8_t { Natural, Stressed };

/// Throws `Error`: `Refused` where the configuration cannot work.
Compiled compile(const ir::Program& program, const Target& target, Timing timing = Timing::Natural);

/// How many programs this process has compiled to PTX, not counting those found in the cache.
std::int64_t compile_count();

/// Equal for code that has the same PTX and the same plan.
std::string digest_of(const Compiled& compiled);

}  // namespace tw::runtime
