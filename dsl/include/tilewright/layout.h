// Layouts that a kernel may state. Where it states none, the compiler infers one.
//
// A layout splits each coordinate into mixed-radix digits and gives every digit a place: in a shared buffer's
// address, or in a fragment's register, lane or warp number. Digits are listed from least to most significant,
// both within their axis and within their place. A row-major 4x6 buffer is {column 6, row 4}; the same buffer
// in panels of 2 columns is {column 2, row 4, column 3}.
#pragma once

#include <cstdint>
#include <vector>

namespace tw {

struct SharedLayout {
  struct Digit {
    int axis = 0;  ///< The axis that it splits.
    int size = 1;
    int padding = 0;  ///< Unused elements after this digit's run, before the next digit steps.
  };
  /// Flips `bits` bits of the byte address, from bit `base` up, by the bits that stand `shift` places higher.
  struct Swizzle {
    int bits = 0;
    int base = 4;
    int shift = 3;
    bool operator==(const Swizzle&) const = default;
  };

  std::vector<Digit> digits;
  Swizzle swizzle = {};
};

struct FragmentLayout {
  enum class Place : std::uint8_t { Register, Thread };
  /// The axis of a thread digit that splits none: threads that differ only in it hold the same elements.
  static constexpr int replicated = -1;

  struct Digit {
    int axis = 0;
    int size = 1;
    Place place = Place::Register;
  };

  /// The thread digits must multiply to the launch's `threads`, and must not straddle the 32 lanes of a warp.
  std::vector<Digit> digits;
};

}  // namespace tw
