#include "lowering/passes/passes.h"
#include "lowering/target/descriptors.h"
#include "lowering/target/registers.h"

namespace tw::lowering {
namespace {

struct WarpGrid {
  int rows = 1;
  int columns = 1;
};

/// Uses as many warps as it can, in rows that are a multiple of `unit`; the others repeat their work. With
/// `by_rows`, whole rows stay within a warp if they can, so that a result can be summed and multiplied in place.
std::optional<WarpGrid> choose_grid(Point shape, int warps, int unit, bool by_rows) {
  std::optional<WarpGrid> best;
  const auto cost = [&](WarpGrid grid) {
    return std::tuple(-grid.rows * grid.columns, by_rows ? 0 : shape[0] / grid.rows + shape[1] / grid.columns,
                      -grid.rows);
  };
  for (int rows = unit; rows <= warps; rows += unit) {
    for (int columns = 1; rows * columns <= warps; ++columns) {
      const WarpGrid grid{rows, columns};
      if (shape[0] % (16 * rows) == 0 && shape[1] % (8 * columns) == 0 && (!best || cost(grid) < cost(*best)))
        best = grid;
    }
  }
  return best;
}

/// Whether some map takes only part of a fragment's columns, which is free only if each warp holds whole rows.
bool slices_columns(tile::LaunchOp launch) {
  return llvm::any_of(all_of_kind<tile::MapOp>(launch), [](tile::MapOp map) {
    return llvm::any_of(llvm::seq(static_cast<int>(map.getInputs().size())),
                        [&](int input) { return use_of(map, input).offsets[1] != 0; });
  });
}

void swizzle(Value operand) {
  if (is_fragment(operand)) return;
  tile::AllocOp buffer = buffer_of(operand);
  if (buffer.getLayout()) return;
  if (const auto layout = Arrangement::for_tensor_cores(shape_of(buffer), 2)) buffer.setLayout(layout->text());
}

/// wgmma reads B only from shared memory.
void stage_right(tile::GemmOp gemm) {
  TileBuilder b(gemm);
  const Value staged = b.whole(b.alloc_like(gemm.getB(), "gemm operand"));
  b.store(gemm.getB(), staged);
  gemm.getBMutable().assign(staged);
}

std::optional<WarpGrid> warpgroup_grid(tile::GemmOp gemm, int warps, Facts& facts) {
  const Point shape = shape_of(gemm);
  const auto grid = warps % 4 == 0 ? choose_grid(shape, warps, 4, true) : std::nullopt;
  if (!grid) return std::nullopt;
  if (is_fragment(gemm.getB())) stage_right(gemm);
  swizzle(gemm.getB());
  const auto readable = [&](Value operand, Side side, int piece) {
    return is_fragment(operand) ||
           (buffer_of(operand).getLayout() && has_descriptors(view_of(operand), side, piece, facts));
  };
  const int columns =
      instruction_columns(shape[1] / grid->columns, starting_registers(gemm->getParentOfType<tile::LaunchOp>()));
  if (!readable(gemm.getB(), Side::Right, columns)) return std::nullopt;
  gemm.setInstructionColumns(columns);
  if (!readable(gemm.getA(), Side::Left, 64)) gemm.getAMutable().assign(TileBuilder(gemm).load(gemm.getA()));
  return grid;
}

}  // namespace

void choose_gemms(tile::LaunchOp launch, const PassContext& context) {
  const SmallVector<tile::GemmOp> gemms = all_of_kind<tile::GemmOp>(launch);
  const int warps = launch.getThreads() / warp_size;
  const bool by_rows =
      slices_columns(launch) || llvm::any_of(gemms, [](tile::GemmOp gemm) { return is_fragment(gemm.getA()); });
  while (!gemms.empty() && starting_registers(launch) < 64)
    launch.setOccupancy(std::min(launch.getOccupancy(), 33) - 1);
  Facts facts;
  for (tile::GemmOp gemm : gemms) {
    swizzle(gemm.getA());
    swizzle(gemm.getB());
    std::optional<WarpGrid> grid = context.is_hopper() ? warpgroup_grid(gemm, warps, facts) : std::nullopt;
    gemm.setAsync(grid.has_value());
    const WarpGrid chosen = grid ? *grid : choose_grid(shape_of(gemm), warps, 1, by_rows).value_or(WarpGrid{});
    gemm.setWarpRows(chosen.rows);
    gemm.setWarpColumns(chosen.columns);
    context.remark(Remark::Kind::Gemm, gemm,
                   concat(grid ? "wgmma" : "mma.sync", " on ", chosen.rows, "x", chosen.columns, " warps, with A in ",
                          is_fragment(gemm.getA()) ? "registers" : "shared memory"));
  }
}

}  // namespace tw::lowering
