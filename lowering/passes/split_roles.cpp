#include "lowering/analysis/accesses.h"
#include "lowering/analysis/slice.h"
#include "lowering/passes/passes.h"

namespace tw::lowering {
namespace {

bool is_the_producers(Operation* op) {
  auto copy = dyn_cast<tile::CopyOp>(op);
  return copy ? ring_filled_by(copy) != nullptr : isa<tile::RingCommitOp>(op);
}

/// Where single lanes touch a slot, each arrives for itself. One lane after a warp barrier is as right and no faster,
/// but ptxas drops that barrier where it can, and NVIDIA's racecheck then sees a race.
void choose_arrivals(tile::LaunchOp launch) {
  launch.walk([](Operation* op) {
    tile::RingOp ring;
    if (auto copy = dyn_cast<tile::CopyOp>(op); copy && !copy.getTma()) ring = ring_filled_by(copy);
    if (auto release = dyn_cast<tile::RingReleaseOp>(op); release && release.getLanesMeet())
      ring = release.getRing().getDefiningOp<tile::RingOp>();
    if (ring && !ring.getMulticast()) ring.setByLanes(true);
  });
}

}  // namespace

void split_roles(tile::LaunchOp launch, const PassContext&) {
  if (launch.getProducerThreads() == 0) return;
  choose_arrivals(launch);
  launch.getProducer().getBlocks().clear();  // The parser leaves an empty one.
  mlir::IRMapping mapping;
  launch.getMain().cloneInto(&launch.getProducer(), mapping);
  Slice producer;
  launch.getProducer().walk([&](Operation* op) {
    if (is_the_producers(op) || isa<tile::RingWaitOp>(op)) producer.add(op);
  });
  producer.erase_the_rest(launch.getProducer());

  launch.getMain().walk([](Operation* op) {
    if (is_the_producers(op)) op->erase();
  });
  erase_dead_code(launch.getMain());
}

}  // namespace tw::lowering
