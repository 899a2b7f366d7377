// Numbers from text.
#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace tw::runtime {

/// Empty unless the whole text is a number that `Number` can hold.
template <class Number> std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);  // NOLINT(*-stringview-data-usage)
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace tw::runtime
