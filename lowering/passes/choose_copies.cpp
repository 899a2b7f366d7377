// Decides how each copy and store moves its bytes, from the alignment that can be proved, and stores that on the op:
//
//   copy %x, %a      ->      copy %x, %a {boxes = <rows = 128, columns = 64, ...>, run = <elements = 8, async, spare>}
//
// A copy by TMA keeps a way by threads too, for the views that TMA cannot clip.
#include "lowering/analysis/single_writes.h"
#include "lowering/passes/passes.h"
#include "lowering/target/tma.h"

namespace tw::lowering {

void choose_copies(tile::LaunchOp launch, const PassContext& context) {
  Facts facts;
  // TMA stores land in no set order, among themselves or against other accesses.
  const DenseSet<Value> unordered = written_once(launch);
  for (tile::CopyOp copy : all_of_kind<tile::CopyOp>(launch)) {
    auto [global, shared] = sides_of(copy);
    tile::RingOp ring = ring_filled_by(copy);
    const bool may_use_tma =
        context.has(Feature::Tma) && (ring || (is_shared(copy.getSource()) && unordered.contains(global.getMemory())));
    const tile::BoxesAttr boxes = may_use_tma ? boxes_for(copy, layout_of(buffer_of(shared)), facts) : nullptr;
    const Run run = thread_run(copy, facts);
    const int bytes = run.elements * element_bytes(global);
    // cp.async moves at least 4 bytes, and fills only with zeros.
    const bool async = is_shared(copy.getDestination()) && global.getFill().isPosZero() && bytes >= 4;
    copy.setBoxesAttr(boxes);
    copy.setRunAttr(tile::RunAttr::get(copy.getContext(), run.axis, run.elements, async, boxes != nullptr));
    if (ring) !boxes&& async ? ring.setByAsyncCopy(true) : ring.setByArrival(true);
    context.remark(
        Remark::Kind::Copy, copy,
        boxes ? "by TMA" : concat(async ? "by cp.async, " : "through registers, ", bytes, " bytes at a time"));
  }
  if (!context.has(Feature::StoreMatrix)) return;
  const int threads = launch.computing_threads();
  for (tile::StoreOp store : all_of_kind<tile::StoreOp>(launch)) {
    // stmatrix cannot leave out the threads that only repeat another's elements.
    store.setMatrices(is_shared(store.getView()) && layout_of(store.getValue()).owners() == threads);
    if (context.has(Feature::Tma) && unordered.contains(view_of(store.getView()).getMemory())) {
      store.setSlabsAttr(slabs_for(store, threads, facts));
    }
  }
}

}  // namespace tw::lowering
