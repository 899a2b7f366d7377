// A warp's 32 lanes: one value for each, or a set of them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

// Loops over lanes are most of the simulator's time, so they get a second copy for CPUs with AVX2 and FMA.
#if defined(__x86_64__) && defined(__clang__)
#define TW_SIM_VECTORISED [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define TW_SIM_VECTORISED
#endif

namespace tw::sim {

inline constexpr int warp_size = 32;
inline constexpr int warps_per_group = 4;

template <class T> using Lanes = std::array<T, warp_size>;
using Words = Lanes<std::uint32_t>;  ///< An I32, the bits of an F32, or a Pred as 0 or 1.
using Longs = Lanes<std::uint64_t>;

using LaneMask = std::uint32_t;
inline constexpr LaneMask all_lanes = 0xffffffffU;

constexpr LaneMask only(int lane) { return LaneMask{1} << lane; }

/// The members of a mask, for a range-for.
class LanesOf {
 public:
  explicit LanesOf(LaneMask mask) : mask_(mask) {}
  [[nodiscard]] LanesOf begin() const { return *this; }
  [[nodiscard]] static LanesOf end() { return LanesOf(0); }
  int operator*() const { return std::countr_zero(mask_); }
  void operator++() { mask_ &= mask_ - 1; }
  bool operator==(const LanesOf&) const = default;

 private:
  LaneMask mask_;
};

}  // namespace tw::sim
