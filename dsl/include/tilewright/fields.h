// Reflection of a kernel's `Config` and `Args`, through Boost.Hana.
#pragma once

#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

/// Lists the members of a `Config` or an `Args`, inside the struct. Their names become the names on the command
/// line, in tensor files and in exported C.
#define TW_FIELDS(...)                                             \
  static constexpr std::string_view tw_field_names = #__VA_ARGS__; \
  auto tw_fields() { return ::tw::detail::point_to(__VA_ARGS__); }

namespace tw::detail {

auto point_to(auto&... fields) { return boost::hana::make_tuple(&fields...); }

template <class... Fields> constexpr std::size_t count_fields(const boost::hana::tuple<Fields...>*) {
  return sizeof...(Fields);
}
template <class Struct>
inline constexpr std::size_t field_count =
    count_fields(static_cast<decltype(std::declval<Struct&>().tw_fields())*>(nullptr));

/// Throws `Error` unless the list has a name for each field.
std::vector<std::string> split_names(std::string_view list, std::size_t fields);

/// Calls `visit(name, field)` for each field.
template <class Struct> void for_each_field(Struct& object, const auto& visit) {
  static_assert(requires { Struct::tw_field_names; }, "list this struct's members with TW_FIELDS(...)");
  const std::vector<std::string> names = split_names(Struct::tw_field_names, field_count<Struct>);
  auto name = names.begin();
  boost::hana::for_each(object.tw_fields(), [&](auto* field) { visit(*name++, *field); });
}

}  // namespace tw::detail
