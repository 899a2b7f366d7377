// Tensors in global memory, and the ways to pick parts of them.
#pragma once

#include <array>
#include <string>

#include "tilewright/view.h"

namespace tw {

/// `size` positions of one axis. Positions outside the tensor load a fill value, and stores to them are dropped.
class Range {
 public:
  constexpr Range() = default;
  Range(Index begin, int size) : window_{.begin = begin.id(), .size = size, .kept = true} {}

  /// Positions from `end` on count as outside too, such as those of the next packed sequence.
  [[nodiscard]] Range until(Index end) const {
    Range result = *this;
    const bool has_end = window_.limit != detail::none;
    result.window_.limit = has_end ? min(Index(detail::FromValue{window_.limit}), end).id() : end.id();
    return result;
  }
  [[nodiscard]] const detail::Window& window() const { return window_; }

 private:
  detail::Window window_{.size = detail::whole_axis, .kept = true};
};

inline Range range(Index begin, int size) { return {begin, size}; }
/// The whole of a static axis.
inline constexpr Range all;

namespace detail {

/// The tile at a place in a grid of tiles, whose shape the other side of a `copy` gives.
template <Memory M, Element T, int Rank> struct TileAt {
  MemoryId tensor;
  std::array<ValueId, Rank> place;

  [[nodiscard]] View<M, T, Rank> sized(Extents extents, Location where) const {
    std::vector<Window> axes;
    for (const int size : known_shape(extents, Rank, where)) {
      const Index index(FromValue{place[axes.size()]});
      axes.push_back(range(index * size, size).window());
    }
    return View<M, T, Rank>(window(tensor, axes, where));
  }
};

/// Elements of a tensor to store to: one for scalar indices, and a scatter for index tiles.
template <Element T, class Condition, class... Indices> struct Elements {
  MemoryId tensor;
  Condition condition;
  boost::hana::tuple<Indices...> indices;

  /// Only those for which `mask` holds.
  template <Operand X> [[nodiscard]] auto where(const X& mask) const {
    const auto both = condition && mask;
    return Elements<T, std::remove_const_t<decltype(both)>, Indices...>{tensor, both, indices};
  }
};

}  // namespace detail

/// A tensor of `Memory::Input`, which is read-only, or of `Memory::Global`.
template <Memory M, Element T, int Rank> class Tensor {
  using Where = detail::Where;

 public:
  using element = T;
  static constexpr int rank = Rank;

  Tensor() = default;
  explicit Tensor(detail::MemoryId id) : id_(id) {}

  [[nodiscard]] Index extent(int axis, Where where = Where::current()) const {
    return Index(detail::FromValue{detail::tensor_extent(id_, axis, where)});
  }

  /// One argument for each axis. With a `range` or `all` among them it gives a view, which has an axis for each of
  /// those. With scalar indices it reads one element, and with index tiles it gathers; outside, both give 0.
  auto operator()(const auto& a, Where where = Where::current()) const { return pick(where, a); }
  template <detail::NotWhere B> auto operator()(const auto& a, const B& b, Where where = Where::current()) const {
    return pick(where, a, b);
  }
  template <detail::NotWhere C>
  auto operator()(const auto& a, const auto& b, const C& c, Where where = Where::current()) const {
    return pick(where, a, b, c);
  }
  template <detail::NotWhere D>
  auto operator()(const auto& a, const auto& b, const auto& c, const D& d, Where where = Where::current()) const {
    return pick(where, a, b, c, d);
  }
  template <detail::NotWhere E>
  auto operator()(const auto& a, const auto& b, const auto& c, const auto& d, const E& e,
                  Where where = Where::current()) const {
    return pick(where, a, b, c, d, e);
  }

  /// For `copy`: the tile at this place, counted in tiles.
  [[nodiscard]] auto tile(const auto&... place) const {
    static_assert(sizeof...(place) == Rank && Rank <= 2,
                  "tile() takes an index for each axis of a rank-1 or -2 tensor");
    return detail::TileAt<M, T, Rank>{id_, {Index(place).id()...}};
  }

  /// For `copy` and `atomic_add`: the elements at these indices.
  template <Operand... Xs> [[nodiscard]] auto at(const Xs&... indices) const {
    static_assert(M == Memory::Global, "an input is read-only: declare it tw::Out or tw::InOut");
    static_assert(sizeof...(Xs) == Rank, "a tensor takes one index for each of its axes");
    static_assert((std::is_same_v<detail::ElementOf<Xs>, i32> && ...), "indices are i32");
    return detail::Elements<T, Bool, detail::Node<Xs>...>{
        id_, true, boost::hana::tuple<detail::Node<Xs>...>(detail::node(indices)...)};
  }

  [[nodiscard]] detail::MemoryId id() const { return id_; }

 private:
  static detail::Window window_of(const Range& range) { return range.window(); }
  static detail::Window window_of(Index index) { return {.begin = index.id()}; }

  template <class... Xs> auto pick(Location where, const Xs&... axes) const {
    static_assert(sizeof...(Xs) == Rank, "a tensor takes one index or range for each of its axes");
    constexpr int ranges = (int{std::is_same_v<Xs, Range>} + ...);
    if constexpr (ranges > 0) {
      return View<M, T, ranges>(detail::window(id_, {window_of(axes)...}, where));
    } else {
      return detail::gather<T>(id_, where, axes...);
    }
  }

  detail::MemoryId id_ = detail::none;
};

/// A tensor that carries values from one launch of a program to a later one. It starts uninitialised.
template <Element T, int Rank> using Workspace = Tensor<Memory::Global, T, Rank>;

template <Element T, int Rank>
Workspace<T, Rank> workspace(const std::string& name, const Index (&extents)[Rank],  // NOLINT(*-c-arrays)
                             detail::Where where = detail::Where::current()) {
  detail::Values ids;
  for (const Index& extent : extents) ids.push_back(extent.id());
  return Workspace<T, Rank>(detail::workspace(name, T::dtype, ids, where));
}

}  // namespace tw
