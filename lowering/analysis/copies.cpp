#include "lowering/analysis/copies.h"

namespace tw::lowering {

Run thread_run(tile::CopyOp copy, Facts& facts) {
  auto [global, shared] = sides_of(copy);
  Run run = widest_run(global, facts);
  const Window window = window_of(shared, layout_of(buffer_of(shared)), facts);
  const Distribution layout = Distribution::blocked(window.shape, run.axis, run.elements, warp_size);
  run.elements = SharedAccess(window, layout, warp_size, false, run.elements).elements();
  return run;
}

bool suits_async_copy(tile::CopyOp copy, Facts& facts) {
  return is_shared(copy.getDestination()) && view_of(copy.getSource()).getFill().isPosZero() &&
         thread_run(copy, facts).elements * element_bytes(copy.getSource()) >= 4;
}

}  // namespace tw::lowering
