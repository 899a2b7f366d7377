// The configurations of a kernel that the tuner may try.
#pragma once

#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tilewright/fields.h"
#include "tilewright/kernel.h"

namespace tw {

namespace detail {

template <class Config> Settings to_settings(Config config) {
  Settings settings;
  for_each_parameter(config, [&](const std::string& name, int value) { settings[name] = value; });
  return settings;
}

/// Throws `Error` for more than a space may hold.
void check_space_size(std::size_t configurations);

/// Adds a member's own candidates to `parts`, under the names that they have in the whole `Config`.
void add_part(std::vector<Candidate>& parts, const std::string& member, const std::vector<Candidate>& own);

/// Throws `Error` if there are parts, whose combinations the constraint would never see.
void check_no_parts(const std::vector<Candidate>& parts, const std::string& constraint);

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
    detail::check_no_parts(parts_, reason);
    for (Point& point : points_) {
      if (point.refusal.empty() && !test(point.config)) point.refusal = reason;
    }
    return *this;
  }

  /// Adds the configurations of another space.
  Space& include(const Space& other) {
    detail::check_space_size(points_.size() + other.points_.size());
    points_.insert(points_.end(), other.points_.begin(), other.points_.end());
    parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end());
    return *this;
  }

  /// Gives a member of the `Config` a space of its own, which adds to this one and does not multiply it. The tuner
  /// sweeps such parts one by one and combines their winners, so any choices from different parts must go together.
  template <class Member> Space& part(std::type_identity_t<Member> Config::* member, const Space<Member>& own) {
    Config config;
    detail::for_each_field(config, [&](const std::string& name, const auto& field) {
      if (static_cast<const void*>(&field) == &(config.*member)) detail::add_part(parts_, name, own.candidates());
    });
    return *this;
  }

  [[nodiscard]] std::vector<Candidate> candidates() const {
    detail::check_space_size(points_.size() + parts_.size());
    std::vector<Candidate> result;
    result.reserve(points_.size() + parts_.size());
    for (const Point& point : points_) result.push_back({detail::to_settings(point.config), point.refusal});
    const Settings rest = detail::to_settings(points_.empty() ? Config() : points_.front().config);
    for (const Candidate& own : parts_) result.emplace_back(own).settings.insert(rest.begin(), rest.end());
    return result;
  }

 private:
  struct Point {
    Config config;
    std::string refusal;
  };
  std::vector<Point> points_;
  std::vector<Candidate> parts_;  ///< Each holds only its member's parameters.
};

}  // namespace tw
