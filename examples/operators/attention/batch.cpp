// Persistent blocks take a grid's points in turn, and under a causal mask the tiles' work differs. So most points are
// pairs, with a tile from each end of a sequence. Equal points would leave a part of the last wave empty, though. The
// first few heads therefore go as single tiles of rising work, and the last few of falling work:
//
//   work     ___________________       Each block samples this curve once in a wave. As the curve has no step,
//          /                     \     all get nearly the same sum, wherever they start.
//        /         pairs           \   points
#include "operators/attention/batch.h"

namespace kernels::attention {
namespace {

using Body = std::function<void(const Tile&)>;

/// The tiles of the axis that a launch cuts. A line is those of one key head of one batch entry.
class Lines {
 public:
  Lines(const Batch& batch, const Tiling& tiling)
      : batch_(batch),
        of_queries_(tiling.of == Tiling::Of::Queries),
        key_offsets_(batch.key_offsets ? batch.key_offsets : batch.query_offsets),
        tiles_(of_queries_ ? batch.queries : batch.keys, of_queries_ ? batch.query_offsets : key_offsets_,
               tiling.size) {}

  [[nodiscard]] tw::Index count() const { return batch_.size * batch_.heads; }
  [[nodiscard]] tw::Index length() const { return tiles_.count(); }
  /// How many lines make a ramp.
  [[nodiscard]] tw::Index in_a_ramp() const {
    const tw::Index blocks = tw::multiprocessors();
    // At most one wave. After more, the blocks of a line no longer reach the same queries together.
    if (!of_queries_) return tw::max(blocks / tw::max(length(), 1), 1);
    // About two. A ladder's rungs must have the same ramps, as the model of their cost takes each point for a pair.
    return tw::ceil_div(tw::ceil_div(256 * blocks, batch_.group), tw::max(batch_.queries, 1));
  }
  /// The tile that has `rank` others with less work under a causal mask.
  [[nodiscard]] tw::Index by_work(tw::Index rank) const { return of_queries_ ? rank : length() - 1 - rank; }

  void visit(tw::Index line, tw::Index tile, tw::Index member, tw::Bool ends_with_neighbours, const Body& body) const {
    tiles_.with(tile, [&](const SequenceTile& found) {
      body({line / batch_.heads, line % batch_.heads, member, found.first, sequence_of(found), ends_with_neighbours});
    });
  }

 private:
  [[nodiscard]] Sequence sequence_of(const SequenceTile& tile) const {
    if (!tile.packed) return {batch_.mask, false, 0, batch_.queries, 0, batch_.keys};
    // A GPU does not test the offsets, and the loops' lengths come from them.
    const auto offset = [&](const Offsets& offsets, int next, tw::Index tokens) {
      return tw::max(tw::min(offsets(tile.sequence + next), tokens), 0);
    };
    return {batch_.mask,
            true,
            offset(batch_.query_offsets, 0, batch_.queries),
            offset(batch_.query_offsets, 1, batch_.queries),
            offset(key_offsets_, 0, batch_.keys),
            offset(key_offsets_, 1, batch_.keys)};
  }

  Batch batch_;
  bool of_queries_;
  Offsets key_offsets_;
  SequenceTiles tiles_;
};

auto grid_of(tw::Index points, const Tiling& tiling) {
  return tw::grid(points, tiling.members)
      .blocks_per_multiprocessor(tiling.blocks)
      .cluster(tiling.cluster)
      .products_ahead(tiling.ahead)
      .take_turns(tiling.turns);
}

void launch_in_pairs(const Lines& lines, const Tiling& tiling, const Body& body) {
  const tw::Index ramp_lines = tw::min(lines.in_a_ramp(), lines.count() / 2);
  const tw::Index tiles = lines.length(), pairs = tw::ceil_div(tiles, 2);
  const tw::Index ramp = ramp_lines * tiles, points = 2 * ramp + (lines.count() - 2 * ramp_lines) * pairs;

  tw::launch(grid_of(points, tiling), tiling.threads, [&](tw::Index point, tw::Index member) {
    const tw::Index step = tw::min(point, points - 1 - point);
    const tw::Bool is_single = step < ramp, falls = step < point;
    const tw::Index place = tw::select(is_single, step, point - ramp);
    const tw::Index period = tw::select(is_single, ramp_lines, pairs);
    const tw::Index slow = place / period, fast = place - slow * period;

    const tw::Index line = tw::select(is_single, tw::select(falls, lines.count() - 1 - fast, fast), ramp_lines + slow);
    const tw::Index early = tw::max(tw::select(is_single, lines.by_work(slow), fast), 0);
    const tw::Index late = tw::select(is_single, early, tiles - 1 - early);
    tw::pipelined(tw::steps(early, late + 1, tw::max(late - early, 1)), tiling.stages, [&](tw::Index tile) {
      lines.visit(tw::max(line, 0), tile, member, tile > early || (is_single && falls), body);
    });
  });
}

}  // namespace

void for_each_tile(const Batch& batch, const Tiling& tiling, const Body& body) {
  const Lines lines(batch, tiling);
  if (batch.mask.causal && !batch.query_offsets) {
    launch_in_pairs(lines, tiling, body);
    return;
  }
  // The work of packed tiles is known only on the GPU, whose own scheduler then shares it out, the heavier first.
  const auto grid = grid_of(lines.count() * lines.length(), tiling).persistent(!batch.query_offsets);
  tw::launch(grid, tiling.threads, [&](tw::Index point, tw::Index member) {
    const tw::Index tile = tw::max(lines.by_work(lines.length() - 1 - point % lines.length()), 0);
    const auto visit = [&](tw::Index it) { lines.visit(point / lines.length(), it, member, false, body); };
    if (batch.query_offsets) {
      visit(tile);
    } else {
      tw::pipelined(tw::steps(tile, tile + 1), tiling.stages, visit);  // One trip, for its stages.
    }
  });
}

}  // namespace kernels::attention
