#include <doctest/doctest.h>

#include <ctime>

#include "dsl/base/text.h"
#include "tests/support/expect.h"

namespace tw::testing {
namespace {

/// Processor time, which a busy machine changes little.
double seconds_to_check_gemm(int rows) {
  const std::clock_t start = std::clock();
  support::expect_passes(support::shipped("gemm"), {.request = support::request_of(concat("M=", rows, " N=512 K=512")),
                                                    .device = {.kind = DeviceKind::Sim}});
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

TEST_CASE("a checked GEMM of 512 cubed takes under 10 s, and ten times the work takes about ten times as long") {
  const double small = seconds_to_check_gemm(512);
  CHECK(small < 10);
  CHECK(seconds_to_check_gemm(5120) < 30 * small);
}

}  // namespace
}  // namespace tw::testing
