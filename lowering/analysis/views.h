// The geometry of views: how wide their accesses may be, and whether TMA can move them.
#pragma once

#include "lowering/analysis/facts.h"
#include "lowering/layout/shared_access.h"

namespace tw::lowering {

/// How one axis of a view's box follows the tile: its index is `coordinate[tile_axis] / inner % size`.
struct BoxAxis {
  int tile_axis = -1;  ///< -1 where the box has one position.
  int inner = 1;
  bool alone = true;  ///< No other axis of the box shares the tile's axis.
};

SmallVector<BoxAxis> box_axes(tile::ViewOp view);

/// What a tensor's pointer and outer strides must be multiples of, in bytes.
int alignment_of(tile::TensorOp tensor, Facts& facts);

/// Runs of `elements` along the tile's `axis` are aligned, lie together, and are wholly inside or outside.
struct Run {
  int axis = 0;
  int elements = 1;
};

Run widest_run(tile::ViewOp view, Facts& facts);

Window window_of(tile::ViewOp shared, const Arrangement& layout, Facts& facts);

/// A copy as TMA boxes of `rows` by `columns` of the tile.
struct Boxes {
  int rows = 0;
  int columns = 0;
  int swizzle_bytes = 0;
  SmallVector<int> sizes;  ///< For each axis of the tensor, innermost first.
};

/// Whether TMA can address this view of a tensor at all.
bool suits_tma(tile::ViewOp global, Facts& facts);

/// The tensor's side of a copy, and the buffer's.
std::pair<tile::ViewOp, tile::ViewOp> sides_of(tile::CopyOp copy);

/// The elements in each access where threads do a copy: the most that both sides allow.
Run thread_run(tile::CopyOp copy, Facts& facts);

/// Empty where TMA cannot do the copy with its rows cut into `parts`, or would need too many small boxes.
std::optional<Boxes> boxes_for(tile::CopyOp copy, const Arrangement& layout, Facts& facts, int parts = 1);

/// How each warp can store its part of an accumulator in slabs of 16 rows by `columns`.
struct Slabs {
  int warp_rows = 0;
  int warp_columns = 0;
  int columns = 0;
  bool transposed = false;  ///< The stored tile is the accumulator's transpose.
  static constexpr int bytes = 16 * 128;
};

std::optional<Slabs> slabs_for(tile::StoreOp store, int threads, Facts& facts);

}  // namespace tw::lowering
