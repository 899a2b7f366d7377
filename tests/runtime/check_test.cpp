#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "runtime/call/describe.h"
#include "runtime/tools/check/compare.h"
#include "runtime/tools/check/sample.h"
#include "tests/runtime/toys.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"

using support::expect_contains;
using support::request_of;
using tw::DType;
using Status = tw::CheckResult::Status;
using namespace tw::runtime;

namespace {

const tw::DeviceOptions simulator{.kind = tw::DeviceKind::Sim};

tw::HostTensor normal(std::int64_t rows, std::uint64_t seed = 0) {
  const tw::Kernel kernel = toys::affine();
  return sample_inputs(kernel, tw::resolve(kernel, request_of("T=" + std::to_string(rows))).problem, seed).at("x");
}

void check_whole_spaces(const tw::DeviceOptions& device) {
  tw::Kernel kernel = toys::affine();
  std::atomic<int> references = 0;
  kernel.reference = [&, reference = kernel.reference](tw::ExactArgs& args) {
    ++references;
    reference(args);
  };
  const tw::CheckReport report =
      tw::check(kernel, {.request = request_of("lazy=16 +bias"), .device = device, .all = true});
  std::string verdicts;
  for (const tw::CheckResult& result : report.results) verdicts += "PFR"[static_cast<int>(result.status)];
  REQUIRE(verdicts == "PRPPFFRR");
  CHECK(report.results[1].message == "a thread has no element");
  expect_contains(report.results[4].message, "the first at [36, ");
  expect_contains(report.results[6].message, "block_T is at most 16");
  CHECK_FALSE(report.passed());
  CHECK(references == 1);

  // Each configuration must start from the same `total`. The tile interpreter stands in for a reference.
  CHECK(tw::check(toys::accumulate(), {.device = device, .all = true}).count(Status::Passed) == 3);
}

}  // namespace

TEST_CASE("samples are standard normal and follow the seed") {
  const tw::ExactTensor values(normal(20'000));
  double sum = 0;
  double squares = 0;
  for (const double value : values.values()) {
    sum += value;
    squares += value * value;
  }
  CHECK(std::abs(sum / 640'000) < 0.01);
  CHECK(std::abs(squares / 640'000 - 1) < 0.01);
  CHECK(std::ranges::equal(normal(9, 1).bytes(), normal(9, 1).bytes()));
  CHECK_FALSE(std::ranges::equal(normal(9, 1).bytes(), normal(9, 1 + (1ULL << 32)).bytes()));
}

TEST_CASE("the tolerances are the contract's") {
  CHECK(tolerance(DType::BF16, DType::F32) == 8e-3);
  CHECK(tolerance(DType::F16, DType::F16) == 1.5e-3);
  CHECK(tolerance(DType::F32, DType::F32) == 1e-5);
  CHECK(tolerance(DType::BF16, DType::I32) == 0);
}

TEST_CASE("comparing finds each way to be wrong") {
  tw::HostTensor actual = normal(40'000);
  tw::ExactTensor expected(actual);
  const auto fault = [&] { return compare("y", actual, expected, 8e-3).fault; };

  SUBCASE("one wrong row, which the L2 error hides") {
    for (int d = 0; d < 32; ++d) actual.set(39'000 * 32 + d, 0);
    CHECK(compare("y", actual, expected, 8e-3).relative_l2 < 8e-3);
    expect_contains(fault(), "are far out, the first at [39000, ");
  }
  SUBCASE("a small error everywhere") {
    for (double& value : expected.values()) value *= 1.005;
    CHECK(fault() == "");
    for (double& value : expected.values()) value *= 1.005;
    expect_contains(fault(), "the relative L2 error is 0.0099");
  }
  SUBCASE("infinities and NaN") {
    expected(0, 5) = -INFINITY;
    expect_contains(fault(), "1 of 1280000 elements are NaN, unwritten or wrongly infinite, the first at [0, 5]");
    actual.set(5, -INFINITY);
    CHECK(fault() == "");
    actual.set(5, INFINITY);
    CHECK(fault() != "");
    actual.set(5, expected(0, 5) = NAN);
    CHECK(fault() != "");
  }
  SUBCASE("anything but zero where zero is right") {
    expected = tw::ExactTensor(actual.shape());
    actual = tw::HostTensor(DType::BF16, actual.shape());
    CHECK(fault() == "");
    actual.set(0, 1e-20);
    CHECK(fault() != "");
  }
}

TEST_CASE("checking a space tells right, wrong and refused configurations apart") { check_whole_spaces(simulator); }

TEST_CASE("checking a space on the GPU tells right, wrong and refused configurations apart") {
  if (support::has_gpu()) check_whole_spaces({.kind = tw::DeviceKind::Gpu});
}

TEST_CASE("a sample follows the seed and makes up for refusals") {
  const auto sampled = [](std::uint64_t seed) {
    const tw::CheckReport report = tw::check(toys::affine(), {.device = simulator, .sample = 3, .seed = seed});
    CHECK(report.count(Status::Passed) == 3);
    std::string settings;
    for (const tw::CheckResult& result : report.results) settings += describe(result.settings);
    return settings;
  };
  CHECK(sampled(1) == sampled(1));
  CHECK(sampled(1) != sampled(2));
  CHECK(tw::check(toys::affine(), {.device = simulator, .sample = 99}).count(Status::Passed) == 5);
}

TEST_CASE("stated parameters narrow a space, and bad input is one error") {
  const auto check_all = [](const char* words) {
    return tw::check(toys::affine(), {.request = request_of(words), .device = simulator, .all = true});
  };
  CHECK(check_all("block_T=4").results.size() == 2);
  CHECK_FALSE(check_all("block_T=64").passed());
  const tw::CheckOptions none_allowed{request_of("block_T=1 threads=64"), simulator, false, 1};
  CHECK(tw::check(toys::affine(), none_allowed).results.at(0).message == "a thread has no element");
  support::expect_bad_input("no configuration in the space of affine has block_T=3", [&] { check_all("block_T=3"); });
  support::expect_bad_input("T must be below 1000", [&] { check_all("T=1000"); });
  support::expect_error(tw::Error::Kind::Refused, "toys.cpp:", [] {
    tw::check(toys::affine(), {.request = request_of("block_T=64"), .device = simulator});
  });
}
