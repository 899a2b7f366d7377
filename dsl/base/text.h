// Helpers for building messages.
#pragma once

#include <sstream>
#include <string>
#include <string_view>

namespace tw {

/// The arguments as a stream would print them, one after another.
std::string concat(const auto&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return std::move(out).str();
}

std::string join(const auto& items, std::string_view separator) {
  std::ostringstream out;
  std::string_view before;
  for (const auto& item : items) {
    out << before << item;
    before = separator;
  }
  return std::move(out).str();
}

}  // namespace tw
