// A warp's 32 lanes: one value for each, or a set of them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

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

#ifdef __x86_64__
template <auto Function> [[gnu::target("avx2,fma,bmi,bmi2")]] void call_with_avx2(auto&&... arguments) {
  Function(arguments...);
}
#endif

/// Calls an `always_inline` function, in a second copy built for AVX2 and FMA where the CPU has them. Loops over
/// lanes are most of the simulator's time.
template <auto Function> void call_vectorised(auto&&... arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    call_with_avx2<Function>(arguments...);
    return;
  }
#endif
  Function(arguments...);
}

}  // namespace tw::sim
