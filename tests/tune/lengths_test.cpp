#include <doctest/doctest.h>

#include <algorithm>

#include "runtime/devices/device.h"
#include "runtime/support/files.h"
#include "runtime/tools/tune/session.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"
#include "tilewright/launcher.h"

TEST_CASE("GPU: a thousand lengths of L2Norm, over tuned buckets, cause no compile and no stall") {
  if (!support::has_gpu()) return;
  const tw::Kernel& kernel = support::shipped("l2norm_fwd");
  const tw::runtime::TemporaryDirectory scratch;
  const support::ScopedVariable store("TILEWRIGHT_STORE", scratch.path() / "store.sqlite");
  const auto reports = tw::tune({{&kernel, support::request_of("T=64,65536 D=128")}}, {.quick = true});
  for (const tw::TuneReport& report : reports) REQUIRE_MESSAGE(report.winner() != nullptr, report.failure);

  const tw::Launcher launcher(kernel, reports[0].conditions.variant);
  const auto device = tw::runtime::open_device({});
  constexpr std::int64_t longest = 100'000;
  const auto x = device->allocate(longest * 256), y = device->allocate(longest * 256),
             rstd = device->allocate(longest * 4);
  const auto compiles = tw::runtime::compile_count();
  double slowest = 0;
  for (std::int64_t length = 64; length < longest; length += 100) {
    const tw::Shape matrix{length, 128}, vector{length};
    const std::vector<tw::TensorView> tensors{{x.get(), matrix}, {y.get(), matrix}, {rstd.get(), vector}};
    const auto start = tw::tuning::Clock::now();
    launcher.launch({tensors});
    device->synchronize();
    slowest = std::max(slowest, tw::tuning::seconds_since(start));
    if (length == 64) CHECK(launcher.settings({tensors}) == reports[0].winner()->settings);
  }
  MESSAGE("the slowest call took ", slowest * 1e3, " ms");
  CHECK(slowest < 0.02);
  CHECK(tw::runtime::compile_count() == compiles);
}
