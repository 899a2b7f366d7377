// The swizzled layouts that TMA and the tensor cores know, whether a kernel states one or the compiler picks it.
#pragma once

#include "tilewright/layout.h"

namespace tw {

/// For rows of 32, 64 or 128 bytes.
inline SharedLayout::Swizzle standard_swizzle(int bytes) { return {.bits = bytes == 128 ? 3 : bytes / 32}; }

inline SharedLayout in_swizzled_panels(int rows, int columns, int element_bytes, int swizzle_bytes) {
  const int panel = swizzle_bytes / element_bytes;
  // The pattern repeats every 8 rows, and each panel must start a new period.
  return {.digits = {{1, panel}, {0, (rows + 7) / 8 * 8}, {1, (columns + panel - 1) / panel}},
          .swizzle = standard_swizzle(swizzle_bytes)};
}

}  // namespace tw
