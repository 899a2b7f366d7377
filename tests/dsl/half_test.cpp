#include "dsl/base/half.h"

#include <doctest/doctest.h>

#include <cmath>

TEST_CASE("every 16-bit value survives a round trip through float") {
  int changed = 0;
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    if (!std::isnan(tw::from_f16(bits)) && tw::to_f16(tw::from_f16(bits)) != bits) ++changed;
    if (!std::isnan(tw::from_bf16(bits)) && tw::to_bf16(tw::from_bf16(bits)) != bits) ++changed;
  }
  CHECK(changed == 0);
}

TEST_CASE("narrowing rounds ties to even and overflows to infinity") {
  CHECK(tw::from_f16(tw::to_f16(2049)) == 2048);
  CHECK(tw::from_f16(tw::to_f16(2051)) == 2052);
  CHECK(tw::from_f16(tw::to_f16(65519)) == 65504);
  CHECK(std::isinf(tw::from_f16(tw::to_f16(65520))));
  CHECK(tw::from_f16(tw::to_f16(0x1.8p-24F)) == 0x1p-23F);
  CHECK(tw::from_bf16(tw::to_bf16(257)) == 256);
  CHECK(tw::from_bf16(tw::to_bf16(259)) == 260);
  CHECK(std::isnan(tw::from_bf16(tw::to_bf16(NAN))));
}
