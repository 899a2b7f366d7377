// A trap is a small kernel built around one way in which tile compilers go wrong.
#pragma once

#include <doctest/doctest.h>

#include <functional>

#include "tests/support/environment.h"
#include "tilewright/check.h"
#include "tilewright/tilewright.h"

namespace trap {

inline constexpr int side = 128, step = 32;

using K = tw::Dynamic<"K", 7 * step>;
using S = tw::Static<"S", side>;

struct Args {
  tw::In<tw::bf16, K, S> a, b;
  tw::In<tw::i32, K> count;  ///< 0, 1, 2, ...
  tw::Out<tw::f32, S, S> c;
  TW_FIELDS(a, b, count, c)

  /// The `k`th group of `step` rows.
  [[nodiscard]] auto a_rows(tw::Index k) const { return a(tw::range(k * step, step), tw::all); }
  [[nodiscard]] auto b_rows(tw::Index k) const { return b(tw::range(k * step, step), tw::all); }
  [[nodiscard]] tw::Index trips() const { return a.extent(K{}) / step; }
  void store(const auto& tile) const { tw::copy(tile, c(tw::all, tw::all)); }
};

/// The body of the kernel's one block.
using Body = std::function<void(const Args& io, int stages)>;

/// In a body: the index of that block, which is 0.
tw::Index block();

/// Checks the kernel against the tile interpreter: on both targets, with 128 and 256 threads, and with each number
/// of stages.
void check(tw::DeviceKind device, const Body& body, const std::vector<int>& stages = {0}, int trips = 7);

}  // namespace trap

/// One test for the simulator and one for the GPU, whose body is given `device`. The namespace keeps the two apart
/// where doctest numbers its tests by line.
#define TRAP_CASE(name) TRAP_CASE_AS(DOCTEST_ANONYMOUS(trap_), name)
#define TRAP_CASE_AS(function, name)                       \
  static void function(tw::DeviceKind device);             \
  TEST_CASE(name) { function(tw::DeviceKind::Sim); }       \
  namespace on_gpu {                                       \
  TEST_CASE(name " (GPU)") {                               \
    if (support::has_gpu()) function(tw::DeviceKind::Gpu); \
  }                                                        \
  }                                                        \
  static void function(tw::DeviceKind device)
