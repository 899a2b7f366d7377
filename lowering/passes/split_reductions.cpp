// Shuffles reach only within a warp. Where several warps hold parts of a line, each folds its own part, they exchange
// the results through shared memory, and every thread folds those that it needs:
//
//   %r = reduce %x : 64x64 -> 64      ->      %p = reduce %x : 64x64 -> 4x64;  store %p, %exchange
//                                             %all = load %exchange;  %r = reduce %all : 4x64 -> 64
#include "lowering/passes/passes.h"

namespace tw::lowering {

void split_reductions(tile::LaunchOp launch, const PassContext& context) {
  for (tile::ReduceOp reduce : all_of_kind<tile::ReduceOp>(launch)) {
    const Value source = reduce.getSource();
    const int axis = reduce.getAxis();
    const Distribution& layout = layout_of(source);
    std::vector<Distribution::Digit> by_warp = layout.digits();
    std::erase_if(by_warp, [&](const auto& digit) { return digit.axis == axis && digit.stride < warp_size; });
    Point shape = shape_of(source);
    shape[axis] = layout.warps_along(axis);
    if (shape[axis] == 1) continue;

    TileBuilder b(reduce);
    const Type type =
        b.fragment_type(shape, rank_of(source), cast<mlir::ShapedType>(source.getType()).getElementType());
    const Value partial = b.make<tile::ReduceOp>(type, reduce.getKind(), source, axis);
    set_layout(partial, Distribution(by_warp));
    const Value exchange = b.whole(b.alloc_like(partial, "partial results"));
    b.store(partial, exchange);

    std::vector<Distribution::Digit> in_thread;
    if (is_fragment(reduce)) in_thread = layout_of(reduce).digits();
    for (Distribution::Digit& digit : in_thread) digit.axis = 1 - axis;
    in_thread.insert(axis == 0 ? in_thread.end() : in_thread.begin(), {axis, shape[axis]});
    reduce.getSourceMutable().assign(b.load(exchange));
    set_layout(reduce.getSource(), Distribution(in_thread));
    context.remark(Remark::Kind::Conversion, reduce,
                   concat(shape[axis], " warps exchange partial results through shared memory"));
  }
}

}  // namespace tw::lowering
