// The handles that the language's types hold. Not part of the stable interface.
#pragma once

#include <vector>

namespace tw::detail {

using ValueId = int;
using MemoryId = int;
inline constexpr int none = -1;

/// A box of a memory, seen as a tile: its elements in row-major order are reshaped to `shape`, then transposed if
/// asked. Only boxes of tensors change rank or may reach outside their memory.
struct Region {
  MemoryId memory = none;
  std::vector<ValueId> offsets;  ///< For each axis of the memory. Constants in a fragment.
  std::vector<int> sizes;        ///< For each axis of the memory.
  /// For each axis of a tensor, `none` or an end that may come before the tensor's own. A load below index 0 or
  /// at or past an end gives `fill`, and a store there is dropped.
  std::vector<ValueId> limits;
  double fill = 0;
  std::vector<int> shape;  ///< Rank 1 or 2, before transposing.
  bool transposed = false;

  [[nodiscard]] std::vector<int> tile_shape() const { return transposed ? std::vector{shape[1], shape[0]} : shape; }
};

}  // namespace tw::detail
