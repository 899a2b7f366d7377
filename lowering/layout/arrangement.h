// Where each element of a shared buffer lies.
//
// As in a fragment, coordinates are split into digits, least significant first; here every digit is a part of the
// address. As text, "c64 r128 c2 ^3,4,3" is a 128x128 tile in two panels of 64 columns, where bits 4 to 6 of the byte
// address are flipped by bits 7 to 9. That is the 128-byte swizzle of TMA and the tensor cores: a column's 16-byte
// pieces in 8 neighbouring rows fall into different banks. "c32+1 r32" pads each row by one element.
#pragma once

#include "lowering/layout/distribution.h"
#include "tilewright/layout.h"

namespace tw::lowering {

class Arrangement {
 public:
  /// The form that TMA and wgmma know: row-major panels, one after another.
  struct Panels {
    int columns = 0;
    int rows = 0;
    int swizzle_bytes = 0;
  };

  explicit Arrangement(SharedLayout layout) : layout_(std::move(layout)) {}
  static std::optional<Arrangement> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  bool operator==(const Arrangement& other) const { return text() == other.text(); }

  static Arrangement row_major(Point shape, int padding = 0);
  static Arrangement in_panels(Point shape, int columns);
  static Arrangement swizzled(Point shape, int element_bytes, int swizzle_bytes);
  /// With the widest swizzle whose panels tile the rows exactly, if there is one.
  static std::optional<Arrangement> for_tensor_cores(Point shape, int element_bytes);

  [[nodiscard]] int bytes(int element_bytes) const;
  /// What the buffer's start must be a multiple of, for the hardware's swizzle to agree with this one.
  [[nodiscard]] int alignment() const { return layout_.swizzle.bits > 0 ? 1024 : 128; }
  [[nodiscard]] std::optional<Panels> panels(int element_bytes) const;

  /// One axis's share of the unswizzled offset, in elements.
  template <class N> [[nodiscard]] N along(int axis, N coordinate) const {
    N sum = coordinate * 0;
    int stride = 1;
    int remaining = 0;
    for (const auto& digit : layout_.digits) remaining += digit.axis == axis && digit.size > 1 ? 1 : 0;
    for (const auto& digit : layout_.digits) {
      if (digit.axis == axis && digit.size > 1) {
        sum = sum + (--remaining == 0 ? coordinate : coordinate % digit.size) * stride;
        coordinate = coordinate / digit.size;
      }
      stride = stride * digit.size + digit.padding;
    }
    return sum;
  }

  template <class N> [[nodiscard]] N unswizzled(std::array<N, 2> at, int element_bytes) const {
    return (along(0, at[0]) + along(1, at[1])) * element_bytes;
  }

  template <class N> [[nodiscard]] N swizzle(N byte) const {
    const auto [bits, base, shift] = layout_.swizzle;
    return bits == 0 ? byte : byte ^ ((byte >> shift) & (((1 << bits) - 1) << base));
  }

  template <class N> [[nodiscard]] N byte_of(std::array<N, 2> at, int element_bytes) const {
    return swizzle(unswizzled(at, element_bytes));
  }

 private:
  SharedLayout layout_;
};

}  // namespace tw::lowering
