#include "lowering/layout/arrangement.h"

#include <algorithm>
#include <cstdint>
#include <sstream>

#include "dsl/base/swizzle.h"
#include "dsl/base/text.h"

namespace tw::lowering {

std::optional<Arrangement> Arrangement::parse(std::string_view text) {
  std::istringstream in{std::string(text)};
  SharedLayout layout;
  for (char mark = 0; in >> mark;) {
    auto& [bits, base, shift] = layout.swizzle;
    if (mark == '^') {
      if (!(in >> bits >> mark >> base >> mark >> shift)) return std::nullopt;
      continue;
    }
    SharedLayout::Digit digit{.axis = mark == 'c' ? 1 : 0};
    if ((mark != 'r' && mark != 'c') || !(in >> digit.size) || digit.size < 1) return std::nullopt;
    if (!in.eof() && in.peek() == '+' && !(in >> digit.padding)) return std::nullopt;
    layout.digits.push_back(digit);
  }
  return Arrangement(layout);
}

std::string Arrangement::text() const {
  std::vector<std::string> words;
  for (const auto& [axis, size, padding] : layout_.digits) {
    if (size == 1 && padding == 0) continue;
    words.push_back((axis == 0 ? 'r' : 'c') + std::to_string(size) + (padding > 0 ? concat('+', padding) : ""));
  }
  const auto [bits, base, shift] = layout_.swizzle;
  if (bits > 0) words.push_back(concat('^', bits, ',', base, ',', shift));
  return join(words, " ");
}

Arrangement Arrangement::row_major(Point shape, int padding) {
  return Arrangement({.digits = {{1, shape[1], padding}, {0, shape[0]}}});
}

Arrangement Arrangement::in_panels(Point shape, int columns) {
  return Arrangement({.digits = {{1, columns}, {0, shape[0]}, {1, shape[1] / columns}}});
}

Arrangement Arrangement::swizzled(Point shape, int element_bytes, int swizzle_bytes) {
  return Arrangement(in_swizzled_panels(shape[0], shape[1], element_bytes, swizzle_bytes));
}

std::optional<Arrangement> Arrangement::for_tensor_cores(Point shape, int element_bytes) {
  for (const int bytes : {128, 64, 32}) {
    if (shape[1] * element_bytes % bytes == 0) return swizzled(shape, element_bytes, bytes);
  }
  return std::nullopt;
}

int Arrangement::bytes(int element_bytes) const {
  constexpr std::int64_t far_too_many = 1 << 26;
  std::int64_t elements = 1;
  for (const auto& digit : layout_.digits) elements = std::min(elements * digit.size + digit.padding, far_too_many);
  // A swizzle moves bytes about within blocks of this size.
  const int block = layout_.swizzle.bits > 0 ? 1 << (layout_.swizzle.base + layout_.swizzle.bits) : 1;
  return (static_cast<int>(elements) * element_bytes + block - 1) / block * block;
}

std::optional<Arrangement::Panels> Arrangement::panels(int element_bytes) const {
  std::array<int, 3> sizes = {1, 1, 1};  // Columns, rows, panels.
  int part = 0;
  for (const auto& [axis, size, padding] : layout_.digits) {
    if (padding != 0) return std::nullopt;
    if (size == 1) continue;
    if ((axis == 0) != (part == 1) && ++part == 3) return std::nullopt;
    sizes.at(part) *= size;
  }
  const int row_bytes = sizes[0] * element_bytes;
  if (layout_.swizzle.bits == 0) return Panels{sizes[0], sizes[1], 0};
  const bool standard = (row_bytes == 32 || row_bytes == 64 || row_bytes == 128) &&
                        layout_.swizzle == standard_swizzle(row_bytes) && sizes[1] % 8 == 0;
  return standard ? std::optional(Panels{sizes[0], sizes[1], row_bytes}) : std::nullopt;
}

}  // namespace tw::lowering
