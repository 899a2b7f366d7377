// The source of every decision in a random program.
//
// A decision depends only on the seed and on its place in the tree of statements, and 0 is always its simplest
// outcome. So a program shrinks by forcing decisions to 0, which leaves it valid and its other statements as they were.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <utility>
#include <vector>

namespace tw::random_programs {

using Key = std::uint32_t;

struct Recipe {
  std::uint32_t seed = 0;
  std::set<Key> zeroed;
};

class Choices {
 public:
  explicit Choices(Recipe recipe) : recipe_(std::move(recipe)), place_(mix(recipe_.seed, 0)) {}

  /// From 0 to `count` - 1.
  int below(int count) {
    const Key key = fresh_key();
    if (recipe_.zeroed.contains(key)) return 0;
    const int outcome = static_cast<int>(mix(key, 0) % count);
    if (outcome != 0) shrinkable_.push_back(key);
    return outcome;
  }
  bool one_in(int count) { return below(count) == count - 1; }
  template <class T> T among(std::initializer_list<T> options) {
    return options.begin()[below(static_cast<int>(options.size()))];
  }

  /// Gives `body` a place of its own, so that what follows does not depend on how many decisions it takes.
  auto apart(const auto& body) { return apart_at(fresh_key(), body); }
  auto apart_at(Key place, const auto& body) {
    struct Restore {
      Choices& choices;
      Key place, taken;
      ~Restore() { choices.place_ = place, choices.taken_ = taken; }
    };
    const Restore restore{*this, std::exchange(place_, place), std::exchange(taken_, 0)};
    return body();
  }

  Key fresh_key() { return mix(place_, ++taken_); }
  /// The decisions so far that did not come out as 0.
  [[nodiscard]] const std::vector<Key>& shrinkable() const { return shrinkable_; }

  static Key mix(Key a, Key b) {
    std::uint64_t bits = ((std::uint64_t{a} << 32 | b) + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
    return static_cast<Key>(bits ^ bits >> 32);
  }

 private:
  Recipe recipe_;
  Key place_;
  Key taken_ = 0;
  std::vector<Key> shrinkable_;
};

}  // namespace tw::random_programs
