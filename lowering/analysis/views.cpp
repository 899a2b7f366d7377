#include "lowering/analysis/views.h"

namespace tw::lowering {
namespace {

constexpr int largest_box = 256;
/// Below this, issuing the boxes takes longer than moving them.
constexpr int smallest_useful_box_bytes = 1024;

/// Whether every box starts where TMA and the swizzle can start.
bool starts_well(const Window& window, const Boxes& boxes) {
  const int alignment = std::max(128, 8 * boxes.swizzle_bytes);
  for (const Point corner : window.corners) {
    if (corner[1] % boxes.columns != 0) return false;
    for (int row = 0; row < window.shape[0]; row += boxes.rows) {
      for (int column = 0; column < window.shape[1]; column += boxes.columns) {
        const Point at = {corner[0] + row, corner[1] + column};
        if (window.buffer.unswizzled(at, window.element_bytes) % alignment != 0) return false;
      }
    }
  }
  return true;
}

}  // namespace

SmallVector<BoxAxis> box_axes(tile::ViewOp view) {
  const ArrayRef<int> sizes = view.getSizes();
  const Point shape = shape_of(view);
  SmallVector<BoxAxis> axes(sizes.size());
  int tile_axis = view.getTransposed() ? 0 : 1;
  int inner = 1;
  for (int axis = static_cast<int>(sizes.size()) - 1; axis >= 0; --axis) {
    if (sizes[axis] == 1) continue;
    if (inner == shape[tile_axis]) {
      tile_axis = 1 - tile_axis;
      inner = 1;
    }
    axes[axis] = {tile_axis, inner, sizes[axis] == shape[tile_axis]};
    inner *= sizes[axis];
  }
  return axes;
}

int alignment_of(tile::TensorOp tensor, Facts& facts) {
  return std::min(16, facts(tensor.getExtents().back()).divisor * element_bytes(tensor));
}

Run widest_run(tile::ViewOp view, Facts& facts) {
  const int last = static_cast<int>(view.getSizes().size()) - 1;
  const int axis = box_axes(view).back().tile_axis;
  if (axis < 0) return {rank_of(view) - 1, 1};
  const auto tensor = tensor_of(view);
  int elements = (tensor ? alignment_of(tensor, facts) : 16) / element_bytes(view);
  elements = std::min(std::gcd(elements, view.getSizes().back()), facts(view.offset(last)).divisor);
  if (const Value limit = view.limit(last)) elements = std::min(elements, facts(limit).divisor);
  return {axis, elements};
}

Window window_of(tile::ViewOp shared, const Arrangement& layout, Facts& facts) {
  std::array<SmallVector<int>, 2> starts = {{{}, {0}}};
  for (int axis = 0; axis < rank_of(shared); ++axis) {
    const Fact fact = facts(shared.offset(axis));
    const std::int64_t last =
        std::min<std::int64_t>(fact.high, shape_of(shared.getMemory())[axis] - shared.getSizes()[axis]);
    starts[axis] = {static_cast<int>(llvm::alignTo(std::max<std::int64_t>(std::min(fact.low, last), 0), fact.divisor))};
    while (starts[axis].back() + fact.divisor <= last) starts[axis].push_back(starts[axis].back() + fact.divisor);
  }
  Window window{layout, element_bytes(shared), shape_of(shared), {}, shared.getTransposed()};
  for (const int row : starts[0]) {
    for (const int column : starts[1]) window.corners.push_back({row, column});
  }
  return window;
}

bool suits_tma(tile::ViewOp global, Facts& facts) {
  const int last = static_cast<int>(global.getSizes().size()) - 1;
  const BoxAxis columns = box_axes(global).back();
  return rank_of(global) == 2 && !global.getTransposed() && columns.tile_axis == 1 && columns.alone &&
         global.getFill().isPosZero() && alignment_of(tensor_of(global), facts) == 16 &&
         facts(global.offset(last)).divisor * element_bytes(global) % 16 == 0;
}

std::pair<tile::ViewOp, tile::ViewOp> sides_of(tile::CopyOp copy) {
  const tile::ViewOp source = view_of(copy.getSource());
  const tile::ViewOp destination = view_of(copy.getDestination());
  return is_shared(copy.getSource()) ? std::pair(destination, source) : std::pair(source, destination);
}

Run thread_run(tile::CopyOp copy, Facts& facts) {
  auto [global, shared] = sides_of(copy);
  Run run = widest_run(global, facts);
  const Window window = window_of(shared, layout_of(buffer_of(shared)), facts);
  const Distribution layout = Distribution::blocked(window.shape, run.axis, run.elements, warp_size);
  run.elements = SharedAccess(window, layout, warp_size, false, run.elements).elements();
  return run;
}

std::optional<Boxes> boxes_for(tile::CopyOp copy, const Arrangement& layout, Facts& facts, int parts) {
  auto [global, shared] = sides_of(copy);
  const int bytes = element_bytes(global);
  const auto [rows, columns] = shape_of(global);
  const auto panels = layout.panels(bytes);
  if (!panels || !suits_tma(global, facts) || panels->columns > largest_box || panels->columns * bytes % 16 != 0 ||
      columns % panels->columns != 0 || rows % parts != 0) {
    return std::nullopt;
  }
  Boxes boxes{rows / parts, panels->columns, panels->swizzle_bytes};
  const SmallVector<BoxAxis> axes = box_axes(global);
  if (llvm::all_of(axes, [](const BoxAxis& axis) { return axis.alone; })) {
    while (boxes.rows > largest_box && boxes.rows % 2 == 0) boxes.rows /= 2;
  } else if (parts > 1) {
    return std::nullopt;
  }
  for (const auto& [axis, size] : llvm::reverse(llvm::zip(axes, global.getSizes()))) {
    const bool is_rows = axis.tile_axis == 0 && axis.alone;
    boxes.sizes.push_back(axis.tile_axis == 1 ? boxes.columns : (is_rows ? boxes.rows : size));
  }
  const bool few = rows / boxes.rows * (columns / boxes.columns) <= 4;
  if (*llvm::max_element(boxes.sizes) > largest_box || !starts_well(window_of(shared, layout, facts), boxes) ||
      (!few && boxes.rows * boxes.columns * bytes < smallest_useful_box_bytes)) {
    return std::nullopt;
  }
  return boxes;
}

std::optional<Slabs> slabs_for(tile::StoreOp store, int threads, Facts& facts) {
  tile::ViewOp view = view_of(store.getView());
  if (is_shared(view) || store.getAtomic() || element_bytes(view) != 2 || !suits_tma(view, facts) ||
      !llvm::all_of(box_axes(view), [](const BoxAxis& axis) { return axis.alone; })) {
    return std::nullopt;
  }
  const int warps = threads / warp_size;
  for (const bool transposed : {false, true}) {
    const Point axes = transposed ? Point{1, 0} : Point{0, 1};
    const Point shape = {shape_of(view)[axes[0]], shape_of(view)[axes[1]]};
    const Distribution layout = layout_of(store.getValue()).projected(axes);
    for (int warp_rows = 1; warp_rows <= warps; ++warp_rows) {
      const int warp_columns = warps / warp_rows;
      if (warps % warp_rows != 0 || shape[0] % (16 * warp_rows) != 0 || shape[1] % (32 * warp_columns) != 0) continue;
      if (layout != Distribution::accumulator(shape, warp_rows, warp_columns)) continue;
      return Slabs{warp_rows, warp_columns, std::gcd(64, shape[1] / warp_columns), transposed};
    }
  }
  return std::nullopt;
}

}  // namespace tw::lowering
