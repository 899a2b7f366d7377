// Reflection of a kernel's `Config` and `Args`, through Boost.Hana.
#pragma once

#include <boost/hana/for_each.hpp>
#include <boost/hana/tuple.hpp>
#include <string>
#include <string_view>
#include <type_traits>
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

/// Calls `visit(name, value)` for each int of a `Config`. Those of a member struct are called `member.parameter`.
template <class Config> void for_each_parameter(Config& config, const auto& visit, const std::string& prefix = "") {
  for_each_field(config, [&]<class Field>(const std::string& name, Field& field) {
    if constexpr (requires { Field::tw_field_names; }) {
      for_each_parameter(field, visit, prefix + name + ".");
    } else {
      visit(prefix + name, field);
    }
  });
}

/// Whether it is an int, or a struct made of nothing but such members, all listed.
template <class T> constexpr bool is_made_of_parameters() {
  if constexpr (requires { T::tw_field_names; }) {
    return []<class... Fields>(const boost::hana::tuple<Fields*...>*) {
      return std::is_empty_v<T> ||
             ((sizeof(Fields) + ... + 0) == sizeof(T) && (is_made_of_parameters<Fields>() && ...));
    }(static_cast<decltype(std::declval<T&>().tw_fields())*>(nullptr));
  } else {
    return std::is_same_v<T, int>;
  }
}

}  // namespace tw::detail
