#include "runtime/tools/tune/search.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <random>

namespace tw::tuning {

namespace {

/// Each takes a pass over the whole space.
constexpr std::size_t most_far_apart = 32;

}  // namespace

Search::Search(const std::vector<Settings>& space) {
  std::map<std::string, std::map<int, int>> places;  // By parameter and value.
  for (const Settings& settings : space) {
    for (const auto& [name, value] : settings) places[name].try_emplace(value);
  }
  for (auto& [name, values] : places) {
    for (int next = 0; auto& [value, place] : values) place = next++;
  }
  for (const Settings& settings : space) {
    std::vector<int>& point = points_.emplace_back();
    point.reserve(places.size());
    for (const auto& [name, values] : places) point.push_back(values.at(settings.at(name)));
  }
}

int Search::distance(std::size_t a, std::size_t b) const {
  int sum = 0;
  for (std::size_t axis = 0; axis < points_[a].size(); ++axis) {
    const int steps = std::abs(points_[a][axis] - points_[b][axis]);
    sum += steps == 0 ? 0 : steps + 1;  // To change two parameters is to go farther than to change one twice.
  }
  return sum;
}

std::vector<std::size_t> Search::spread_out(const std::vector<std::size_t>& first) const {
  std::vector<std::size_t> order;
  std::vector<int> gaps(points_.size(), std::numeric_limits<int>::max());  // To the nearest taken; -1 once taken.
  const auto take = [&](std::size_t index) {
    if (gaps[index] < 0) return;
    order.push_back(index);
    gaps[index] = -1;
    for (std::size_t other = 0; other < gaps.size(); ++other)
      gaps[other] = std::min(gaps[other], distance(index, other));
  };
  std::ranges::for_each(first, take);
  while (order.size() < std::min(points_.size(), most_far_apart)) take(std::ranges::max_element(gaps) - gaps.begin());
  const std::ptrdiff_t far_apart = std::ssize(order);
  for (std::size_t index = 0; index < gaps.size(); ++index) {
    if (gaps[index] >= 0) order.push_back(index);
  }
  std::shuffle(order.begin() + far_apart, order.end(), std::mt19937());
  return order;
}

std::vector<std::size_t> Search::neighbours(std::size_t index) const {
  std::vector<std::size_t> found;
  for (std::size_t axis = 0; axis < points_[index].size(); ++axis) {
    for (const int step : {1, -1, 2, -2}) {
      std::optional<std::size_t> closest;
      for (std::size_t other = 0; other < points_.size(); ++other) {
        if (points_[other][axis] != points_[index][axis] + step) continue;
        if (!closest || distance(index, other) < distance(index, *closest)) closest = other;
      }
      if (closest && std::ranges::count(found, *closest) == 0) found.push_back(*closest);
    }
  }
  return found;
}

}  // namespace tw::tuning
