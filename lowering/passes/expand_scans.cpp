// A cumulative sum of n elements becomes log2(n) rounds. In each, every element adds the one that lies a doubling
// distance before it, which it reads from shared memory, so that any layout will do:
//
//   %s = scan %x      ->      store %x, %buffer;  %x1 = map %x { e + buffer[i - 1] }
//                             store %x1, %buffer; %x2 = map %x1 { e + buffer[i - 2] }  ...
#include "lowering/passes/passes.h"

namespace tw::lowering {

void expand_scans(tile::LaunchOp launch, const PassContext&) {
  using enum ScalarOp;
  for (tile::ScanOp scan : all_of_kind<tile::ScanOp>(launch)) {
    TileBuilder b(scan);
    Value sum = scan.getSource();
    const int axis = scan.getAxis();
    const int rank = rank_of(sum);
    const Value buffer = b.alloc_like(sum, "cumsum");
    for (int distance = 1; distance < shape_of(sum)[axis]; distance *= 2) {
      b.store(sum, b.whole(buffer));
      sum = b.map(sum.getType(), sum, plain_use(rank), [&](ValueRange arguments) {
        const Value own = arguments[2];
        const Value reaches = b.compute(LessEqual, {b.integer(distance), arguments[axis]});
        Values at = arguments.take_front(rank);
        at[axis] = b.compute(Max, {b.compute(Sub, {at[axis], b.integer(distance)}), b.integer(0)});
        const Value earlier = b.make<tile::ReadOp>(own.getType(), buffer, at);
        return b.compute(Select, {reaches, b.compute(Add, {own, earlier}), own});
      });
    }
    scan.replaceAllUsesWith(sum);
    scan.erase();
  }
}

}  // namespace tw::lowering
