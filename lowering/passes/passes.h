// The passes, in the order that they run. Each works on one launch; compile.cpp lists them.
#pragma once

#include "lowering/dialect/values.h"
#include "lowering/report.h"

namespace tw::lowering {

struct PassContext {
  Target target;
  LaunchReport& report;

  /// TMA, wgmma, stmatrix, clusters and setmaxnreg come and go together.
  [[nodiscard]] bool is_hopper() const { return target.arch == Arch::sm_90a; }
  void remark(Remark::Kind kind, Operation* op, const std::string& text) const {
    report.remarks.push_back({kind, line_of(op->getLoc()), text});
  }
};

/// The refusal of a launch whose buffers do not fit.
struct OutOfSharedMemory : Error {
  OutOfSharedMemory(std::string launch, const Error& refusal) : Error(refusal), launch(std::move(launch)) {}
  std::string launch;
};

/// Merges equal scalars and views, drops zero accumulators, and erases what nothing needs.
void simplify(tile::LaunchOp launch, const PassContext& context);

/// Rewrites each cumulative sum as doubling steps through shared memory.
void expand_scans(tile::LaunchOp launch, const PassContext& context);

/// Hands the loads that can run ahead to a producer, through rings of buffers.
void form_rings(tile::LaunchOp launch, const PassContext& context);

/// Lets groups of loads that are never in use together share one ring.
void share_rings(tile::LaunchOp launch, const PassContext& context);

/// Picks wgmma or mma.sync and a grid of warps for each gemm, and swizzles its operands.
void choose_gemms(tile::LaunchOp launch, const PassContext& context);

/// Gives every fragment a layout, and converts where two disagree.
void infer_layouts(tile::LaunchOp launch, const PassContext& context);

/// Splits each reduction across warps into one within warps, an exchange, and one within threads.
void split_reductions(tile::LaunchOp launch, const PassContext& context);

/// Gives every remaining shared buffer the layout with the fewest bank conflicts.
void arrange_buffers(tile::LaunchOp launch, const PassContext& context);

/// Picks TMA, cp.async or plain accesses for each copy and store.
void choose_copies(tile::LaunchOp launch, const PassContext& context);

/// Maps blocks to points of the grid: persistent or not, in an order that suits L2, and in clusters.
void schedule_grid(tile::LaunchOp launch, const PassContext& context);

/// Places the buffers, reusing the bytes of dead ones where space is short, and settles the occupancy.
void allocate_shared(tile::LaunchOp launch, const PassContext& context);

/// Waits for each wgmma as late as can be, and releases ring slots after that.
void insert_waits(tile::LaunchOp launch, const PassContext& context);

/// Puts a barrier, fence or wait between every two accesses that could race.
void insert_barriers(tile::LaunchOp launch, const PassContext& context);

/// Moves the rings' copies, with the scalars and control flow that they need, into the producer's region.
void split_roles(tile::LaunchOp launch, const PassContext& context);

/// Replaces the launch by a `thread.kernel`.
void lower_to_threads(tile::LaunchOp launch, const PassContext& context);

}  // namespace tw::lowering
