#include <doctest/doctest.h>

#include <atomic>
#include <numeric>

#include "runtime/tools/tune/pinned_space.h"
#include "runtime/tools/tune/search.h"
#include "tests/tune/fixture.h"
#include "tilewright/space.h"

using support::expect_bad_input;

namespace {

struct Config {
  int block_T = 32, stages = 1, threads = 32, flaw = 0;
  TW_FIELDS(block_T, stages, threads, flaw)
};

std::vector<int> up_to(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// The test driver's kernel ignores `stages`, so all of these are valid.
tw::Space<Config> space_of(int stages) {
  return tw::Space<Config>().vary(&Config::block_T, {32, 64, 128}).vary(&Config::stages, up_to(stages));
}

}  // namespace

TEST_CASE_FIXTURE(Tuner, "with its budget spent, a sweep of 51,000 configurations builds only a few") {
  kernel.space = [](const auto&...) { return space_of(17'000).candidates(); };
  const auto traces = std::make_shared<std::atomic<int>>();
  kernel.trace = [traces, trace = kernel.trace](const auto&... arguments) {
    ++*traces;
    return trace(arguments...);
  };
  options.quick = true;
  options.budget_seconds = 0;
  SUBCASE("on the test driver") {}
  SUBCASE("in the simulator") { options.device.kind = tw::DeviceKind::Sim; }
  const tw::TuneReport report = tune("");
  CHECK(report.trials.size() == 51'000);
  CHECK(report.winner() != nullptr);
  CHECK(*traces < 1000);
}

TEST_CASE("the order of a large space holds each configuration once, and is spread over it") {
  std::vector<tw::Settings> space;
  for (int value = 0; value < 200'000; ++value) space.push_back({{"a", value}});
  std::vector<std::size_t> order = tw::tuning::Search(space).spread_out({0});
  CHECK(order.at(1) == 199'999);
  const auto in_upper_half = [](std::size_t index) { return index >= 100'000; };
  CHECK(std::count_if(order.begin(), order.begin() + 1000, in_upper_half) == doctest::Approx(500).epsilon(0.2));
  std::ranges::sort(order);
  CHECK(order.size() == space.size());
  CHECK((std::ranges::adjacent_find(order) == order.end()));
}

TEST_CASE_FIXTURE(Tuner, "a space past the limit is refused before it is listed") {
  tw::Space<Config> full = tw::Space<Config>().vary(&Config::block_T, up_to(1000)).vary(&Config::stages, up_to(1000));
  expect_bad_input("reaches 1000000000", [&] { full.vary(&Config::threads, up_to(1000)); });
  expect_bad_input("reaches 1000001", [&] { full.include(tw::Space<Config>()); });
  expect_bad_input("reaches 1000001", [&] { return tw::Space(std::vector<Config>(1'000'001)); });

  kernel.space = [](const auto&...) { return space_of(1000).vary(&Config::flaw, up_to(1000)).candidates(); };
  const auto finished = command("tune --device sim");
  CHECK(finished.status == 2);
  support::expect_contains(finished.errors, "a space holds at most 1000000 configurations");
}

TEST_CASE_FIXTURE(Tuner, "values that the space lacks multiply it, up to the limit") {
  const auto pinned = [&](const tw::runtime::Pins& pins) {
    return tw::tuning::pinned_space(kernel, tw::resolve(kernel).problem.variant, {}, pins).at(0).candidates;
  };
  kernel.space = [](const auto&...) { return space_of(1000).candidates(); };
  CHECK(pinned({{"stages", {5, 2000, 3000}}}).size() == 3 * 3);
  expect_bad_input("at most 1000000", [&] { pinned({{"flaw", up_to(1000)}}); });
}
