// Matrix products: wgmma on warpgroups, and mma.sync on single warps.
#include "lowering/target/descriptors.h"
#include "lowering/to_threads/addresses.h"

namespace tw::lowering {
namespace {

using enum AluOp;

/// The descriptor of a shared operand's piece that starts at `across` of M or N, and at `depth` of K.
Value descriptor(Role& role, tile::ViewOp operand, Side side, Natural across, int depth) {
  const tile::AllocOp buffer = buffer_of(operand);
  const Arrangement layout = layout_of(buffer);
  const auto [columns, rows, swizzle_bytes] = layout.panels(2).value_or(Arrangement::Panels{});
  const bool depth_major = is_depth_major(operand, side);
  const int axis = depth_major ? 1 : 0;
  const Position corner = corner_of(role, operand);
  // Fields count 16 bytes. The leading offset steps from panel to panel, and the stride from 8 rows to the next 8.
  const int leading = depth_major ? 1 : rows * swizzle_bytes / 16;
  const int stride = 8 * swizzle_bytes / 16;
  const std::uint32_t mode = swizzle_bytes == 128 ? 1 : (swizzle_bytes == 64 ? 2 : 3);
  const Natural start = ((role.base_of(buffer) & 0x3ffff) >> 4) + layout.along(1 - axis, corner[1 - axis] + across) / 8;
  const Natural low = start + (layout.along(axis, corner[axis] + depth) / 8 + (leading << 16));
  return role.e.alu(Join, role.e.getI64Type(), {low, role.e.i32(static_cast<int>(mode << 30 | stride))});
}

}  // namespace

void Role::lower(tile::GemmOp gemm) {
  const Values sum = gemm.getAccumulator() ? registers(gemm.getAccumulator()) : Values();
  const Values result = gemm.getAsync() ? multiply_by_warpgroups(gemm, sum) : multiply_by_warps(gemm, sum);
  registers_[gemm] = result;
}

void Role::lower(tile::GemmWaitOp wait) {
  e.make<thread::WgmmaWaitOp>(wait.getPending());
  unflatten(wait.getResults(), {}, e.pinned(flatten(wait.getRunning(), {})));
}

Values Role::multiply_by_warpgroups(tile::GemmOp gemm, const Values& sum) {
  const int warp_rows = gemm.getWarpRows();
  const auto [rows, depth] = shape_of(gemm.getA());
  const int width = shape_of(gemm)[1] / gemm.getWarpColumns();
  const int columns = gemm.getInstructionColumns();
  const tile::ViewOp left = view_of(gemm.getA());
  tile::ViewOp right = view_of(gemm.getB());
  const Natural first_row = warp_rows == 4 ? number(0) : kernel.warp % warp_rows / 4 * 64;
  const Natural first_column = kernel.warp / warp_rows % gemm.getWarpColumns() * width;

  const Values a_words = left ? Values() : e.pinned(registers(gemm.getA()));
  Values result = gemm.getChained() ? sum : e.pinned(sum);
  result.resize(layout_of(gemm).registers());
  const SmallVector<Type> types(columns / 2, e.getF32Type());
  e.signal(code::SignalKind::WgmmaFence);
  for (int k = 0; k < depth; k += 16) {
    auto* next = result.begin();
    for (int block = 0; block * 16 * warp_rows < rows; ++block) {
      const Values a = left ? Values{descriptor(*this, left, Side::Left, first_row + block * 16 * warp_rows, k)}
                            : Values(ValueRange(a_words).slice((block * depth + k) / 4, 4));
      for (int column = 0; column < width; column += columns) {
        const Value b = descriptor(*this, right, Side::Right, first_column + column, k);
        auto step =
            e.make<thread::WgmmaOp>(types, a, b, ArrayRef(next, *next ? types.size() : 0), dtype_of(right),
                                    left && !is_depth_major(left, Side::Left), !is_depth_major(right, Side::Right));
        next = llvm::copy(step.getResults(), next);
      }
    }
  }
  e.signal(code::SignalKind::WgmmaCommit);
  return result;
}

Values Role::multiply_by_warps(tile::GemmOp gemm, Values sum) {
  const int warp_rows = gemm.getWarpRows();
  const auto [rows, depth] = shape_of(gemm.getA());
  const int across = shape_of(gemm)[1] / (8 * gemm.getWarpColumns());
  const DType type = dtype_of(gemm.getA());
  // Shared operands are loaded just before their use, so that few of their registers are live at once.
  const auto words_of = [&](Value operand, const Distribution& layout) -> std::function<Value(int)> {
    if (is_fragment(operand)) return [words = registers(operand)](int index) { return words[index]; };
    return [type, tile = SharedTile(*this, view_of(operand), layout, true)](int index) mutable {
      return tile.load(type, index);
    };
  };
  const auto a = words_of(gemm.getA(), Distribution::accumulator({rows, depth}, warp_rows, 1));
  const auto b =
      words_of(gemm.getB(), Distribution::right_operand(shape_of(gemm.getB()), warp_rows, gemm.getWarpColumns()));

  sum.resize(layout_of(gemm).registers(), e.f32(0));
  const SmallVector<Type> types(4, e.getF32Type());
  for (int k = 0; k < depth; k += 16) {
    auto* next = sum.begin();
    for (int block = 0; block * 16 * warp_rows < rows; ++block) {
      for (int column = 0; column < across; ++column) {
        Values inputs;
        for (int word = 0; word < 4; ++word) inputs.push_back(a((block * depth + k) / 4 + word));
        for (int word = 0; word < 2; ++word) inputs.push_back(b((k / 16 * across + column) * 2 + word));
        inputs.append(next, next + 4);
        next = llvm::copy(e.make<thread::MmaOp>(types, inputs, type).getResults(), next);
      }
    }
  }
  return sum;
}

}  // namespace tw::lowering
