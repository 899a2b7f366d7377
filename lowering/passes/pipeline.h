// The passes as MLIR knows them: by name, in a pass manager.
#pragma once

#include <exception>
#include <functional>

#include "lowering/dialect/dialects.h"
#include "lowering/report.h"

namespace mlir {
class OpPassManager;
}

namespace tw::lowering {

/// What the passes of one run leave behind.
struct PipelineRun {
  Report report;
  std::exception_ptr failure;  ///< It cannot be thrown through MLIR.
  std::function<void(std::string_view pass)> after_each;
};

/// Every pass, in order. Without a `run`, a pass reports its failure as a diagnostic.
void add_pipeline(mlir::OpPassManager& manager, PipelineRun* run);

/// Registers each pass, and all of them together as `lower`.
void register_passes();

}  // namespace tw::lowering
