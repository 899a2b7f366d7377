#pragma once

#include <type_traits>

namespace tw {

/// One visitor for `std::visit` made of several lambdas.
template <class... Cases> struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases> Overloaded(Cases...) -> Overloaded<Cases...>;

template <class T, class... Kinds>
concept OneOf = (std::is_same_v<T, Kinds> || ...);

/// For `Overloaded`: does nothing for these alternatives. Unlike a catch-all, it leaves a new one to be handled.
template <class... Kinds> struct Ignore {
  template <OneOf<Kinds...> T> void operator()(const T&) const {}
};

}  // namespace tw
