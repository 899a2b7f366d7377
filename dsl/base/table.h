// Tables with a row for each value of an enumeration.
//
// A table is written as a switch, so that an enumerator without a row does not compile. After the switch, the function
// returns a row with no name, which marks the end.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace tw {

/// Every row that `Row` gives, in the enumeration's order.
template <class Enum, auto Row> consteval auto table_of() {
  constexpr std::size_t count = [] {
    std::size_t rows = 0;
    while (!Row(static_cast<Enum>(rows)).name.empty()) ++rows;
    return rows;
  }();
  std::array<decltype(Row(Enum{})), count> rows{};
  for (std::size_t i = 0; i < count; ++i) rows[i] = Row(static_cast<Enum>(i));
  return rows;
}

/// The enumerator whose row has this name.
template <class Enum> constexpr std::optional<Enum> find_in(const auto& table, std::string_view name) {
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (table[i].name == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// The rows' names, in order.
std::vector<std::string_view> names_in(const auto& table) {
  std::vector<std::string_view> names;
  for (const auto& row : table) names.push_back(row.name);
  return names;
}

}  // namespace tw
