#include "lowering/analysis/accesses.h"
#include "lowering/analysis/single_writes.h"
#include "lowering/analysis/views.h"
#include "lowering/passes/passes.h"

namespace tw::lowering {

void choose_copies(tile::LaunchOp launch, const PassContext& context) {
  Facts facts;
  const DenseSet<Value> unordered = written_once(launch);
  for (tile::CopyOp copy : all_of_kind<tile::CopyOp>(launch)) {
    auto [global, shared] = sides_of(copy);
    tile::RingOp ring = ring_filled_by(copy);
    // TMA stores land in no set order, among themselves or against other accesses.
    const bool may_use_tma = ring || (is_shared(copy.getSource()) && unordered.contains(global.getMemory()));
    copy.setTma(context.is_hopper() && may_use_tma && boxes_for(copy, layout_of(buffer_of(shared)), facts));
    const int bytes = thread_run(copy, facts).elements * element_bytes(global);
    // cp.async moves at least 4 bytes, and fills only with zeros.
    copy.setCpAsync(is_shared(copy.getDestination()) && global.getFill().isPosZero() && bytes >= 4);
    if (ring) !copy.getTma() && copy.getCpAsync() ? ring.setByAsyncCopy(true) : ring.setByArrival(true);

    context.remark(
        Remark::Kind::Copy, copy,
        copy.getTma() ? "by TMA"
                      : concat(copy.getCpAsync() ? "by cp.async, " : "through registers, ", bytes, " bytes at a time"));
  }
  for (tile::StoreOp store : all_of_kind<tile::StoreOp>(launch)) {
    store.setBySlabs(context.is_hopper() && slabs_for(store, launch.getThreads(), facts) &&
                     unordered.contains(view_of(store.getView()).getMemory()));
  }
}

}  // namespace tw::lowering
