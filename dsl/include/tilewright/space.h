// The configurations of a kernel that the tuner may try.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tilewright/fields.h"
#include "tilewright/kernel.h"

namespace tw {

namespace detail {

template <class Config> Settings to_settings(Config config) {
  Settings settings;
  for_each_field(config, [&](const std::string& name, int value) { settings[name] = value; });
  return settings;
}

/// Throws `Error` for more than a space may hold.
void check_space_size(std::size_t configurations);

}  // namespace detail

/// A list of configurations, which `vary` multiplies and `require` thins. It holds at most 1,000,000.
template <class Config> class Space {
 public:
  explicit Space(Config start = {}) : points_{{start, ""}} {}
  explicit Space(const std::vector<Config>& list) {
    detail::check_space_size(list.size());
    for (const Config& config : list) points_.push_back({config, ""});
  }

  /// Each configuration so far, with each of these values.
  Space& vary(int Config::* parameter, const std::vector<int>& values) {
    detail::check_space_size(points_.size() * values.size());
    std::vector<Point> product;
    product.reserve(points_.size() * values.size());
    for (Point point : points_) {
      for (const int value : values) {
        point.config.*parameter = value;
        product.push_back(point);
      }
    }
    points_ = std::move(product);
    return *this;
  }

  /// Drops the configurations so far that fail the test, with this as the reason.
  Space& require(const std::string& reason, const std::function<bool(const Config&)>& test) {
    for (Point& point : points_) {
      if (point.refusal.empty() && !test(point.config)) point.refusal = reason;
    }
    return *this;
  }

  /// Adds the configurations of another space.
  Space& include(const Space& other) {
    detail::check_space_size(points_.size() + other.points_.size());
    points_.insert(points_.end(), other.points_.begin(), other.points_.end());
    return *this;
  }

  [[nodiscard]] std::vector<Candidate> candidates() const {
    std::vector<Candidate> result;
    result.reserve(points_.size());
    for (const Point& point : points_) result.push_back({detail::to_settings(point.config), point.refusal});
    return result;
  }

 private:
  struct Point {
    Config config;
    std::string refusal;
  };
  std::vector<Point> points_;
};

}  // namespace tw
