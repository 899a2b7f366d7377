// The compiler's front door. MLIR and LLVM stay behind it. Everything here is safe to call from several threads,
// and throws `tw::Error`: `Refused` where a configuration cannot work.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/ir/op_list.h"
#include "lowering/launch_plan.h"
#include "lowering/report.h"
#include "lowering/thread_code.h"

namespace tw::lowering {

struct Options {
  Target target;
  bool verify_each_pass = false;  ///< Also on where the environment sets TILEWRIGHT_VERIFY, as the tests do.
  bool explain = false;           ///< Keep the IR after each pass, and the layouts' pictures.
};

struct Lowered {
  Target target;
  plan::Plan plan;
  std::vector<code::Function> functions;  ///< One for each of the plan's launches.
  Report report;
};

/// Runs the passes. This is all that the simulator needs, and a small part of a compile's time.
Lowered lower(const ir::Program& program, const Options& options);

/// Adds delays that make races show on a GPU, and no ordering. What the code computes stays the same.
void add_stress(Lowered& lowered);

/// One PTX module with an entry for each launch. The same input gives the same bytes.
std::string emit_ptx(const Lowered& lowered, bool with_line_table);
std::string emit_llvm(const Lowered& lowered);

enum class Dialect : std::uint8_t { Tile, Thread };

/// The IR as imported (`Tile`), or as it leaves the passes (`Thread`).
std::string emit_mlir(const ir::Program& program, const Options& options, Dialect dialect);

/// Changes whenever the compiler's source does, so that caches and tuning results can tell.
std::string_view compiler_version();

}  // namespace tw::lowering
