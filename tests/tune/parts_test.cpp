// A kernel of three launches, each with a space of its own, against the test driver.
#include <doctest/doctest.h>

#include "dsl/base/text.h"
#include "runtime/call/describe.h"
#include "runtime/tuned/configure.h"
#include "tests/tune/fixture.h"
#include "tilewright/export.h"
#include "tilewright/space.h"

using support::expect_contains;
using tw::Outcome;

namespace {

/// Leaves 3, 10 and 10 configurations, of which 3, 5 and 5 differ in their code.
const std::string flawless = "T=512 first.flaw=0 second.flaw=0";
/// Each part's start has been timed by the time that its turn comes.
constexpr int sum_of_parts = 3 + 4 + 4;

int timed(const tw::TuneReport& report) { return report.count(Outcome::Finalist) + report.count(Outcome::Timed); }

/// The parameters that the winner's code depends on.
std::string code_of_winner(const tw::TuneReport& report) {
  REQUIRE(report.winner() != nullptr);
  tw::Settings settings = report.winner()->settings;
  std::erase_if(settings, [](const auto& setting) { return setting.first.ends_with("stages"); });
  return tw::runtime::describe(settings);
}

struct PartsTuner : Tuner {
  PartsTuner() { kernel = test_driver::thrice(); }

  /// What wins when each launch is tuned as a kernel of its own.
  [[nodiscard]] std::string best_combination() const {
    const tw::Kernel alone = test_driver::accumulate();
    const auto winner = [&](const std::string& words) {
      return tw::tune({{&alone, support::request_of("T=512 flaw=0 stages=1 " + words)}}, options)
          .at(0)
          .winner()
          ->settings;
    };
    tw::Settings best{{"block_T", winner("threads=32").at("block_T")}};
    REQUIRE(best.at("block_T") != 32);  // Or the default would do.
    for (const auto& [name, value] : winner("")) {
      if (name != "stages") best["first." + name] = best["second." + name] = value;
    }
    return tw::runtime::describe(best);
  }
};

struct Inner {
  int a = 1;
  TW_FIELDS(a)
};
struct Middle {
  Inner inner;
  int b = 2;
  TW_FIELDS(inner, b)
};
struct Outer {
  Middle middle;
  TW_FIELDS(middle)
};

}  // namespace

TEST_CASE("parts may hold parts, and a constraint may not follow one") {
  tw::Space<Middle> middle = tw::Space<Middle>().part(&Middle::inner, tw::Space<Inner>().vary(&Inner::a, {5, 6}));
  const std::vector<tw::Candidate> space = tw::Space<Outer>().part(&Outer::middle, middle).candidates();
  REQUIRE(space.size() == 1 + 1 + 2);
  CHECK(space[1].part == "middle");
  CHECK(space[3].part == "middle.inner");
  CHECK(space[3].settings == tw::Settings{{"middle.b", 2}, {"middle.inner.a", 6}});
  support::expect_bad_input("'tied' follows the part inner",
                            [&] { middle.require("tied", [](const Middle& m) { return m.b == m.inner.a; }); });
}

TEST_CASE_FIXTURE(PartsTuner, "the trials of parts add up, their best combination wins, and the store resumes them") {
  const tw::TuneReport report = tune(flawless);
  CHECK(timed(report) == sum_of_parts);
  CHECK(report.trials.size() == 3 + 11 + 11);
  CHECK(code_of_winner(report) == best_combination());
  CHECK(report.count(Outcome::Finalist) == 2);

  const tw::TuneReport again = tune(flawless);
  CHECK(again.resumed == sum_of_parts);
  CHECK(again.checks.empty());  // Nothing ran.
  CHECK(*again.winner() == *report.winner());
}

TEST_CASE_FIXTURE(PartsTuner, "a combination of parts is looked up, exported and shipped, though no list holds it") {
  const tw::TuneReport report = tune(flawless);
  const tw::Settings& winner = report.winner()->settings;
  const tw::Problem problem{report.conditions.variant, {{"T", 512}}};
  CHECK(std::ranges::count(kernel.space(problem.variant, {}), winner, &tw::Candidate::settings) == 0);
  CHECK(tw::runtime::tuned_settings(kernel, problem, {}, "Test Device") == winner);

  tw::export_kernels({{&kernel}}, path("exported"), {.archs = {tw::Arch::sm_90a}});
  expect_contains(tw::runtime::read_file(path("exported/manifest.json")),
                  tw::concat("\"second.block_T\": ", winner.at("second.block_T")));
  CHECK(tw::load_export(path("exported")).size() == 1);

  std::vector<tw::TuningRecord> shipped = tw::best_records(kernel, tw::read_records(store));
  for (tw::TuningRecord& record : shipped) record.trial.content = "an earlier form";
  kernel.tuned = tw::records_to_json(shipped);
  CHECK(tw::runtime::tuned_settings(kernel, problem, {}, "Another Device") == winner);
}

TEST_CASE_FIXTURE(PartsTuner, "no part is swept on top of one that is wrong at full size") {
  const tw::TuneReport report = tune("T=2048 first.flaw=0,1,2 first.stages=1 second.flaw=0 second.stages=1");
  CHECK(report.count(Outcome::Wrong) == 2);
  CHECK(timed(report) == sum_of_parts);
  CHECK(report.winner()->settings.at("first.flaw") == test_driver::none);
}

TEST_CASE_FIXTURE(PartsTuner, "a sweep of parts that is quick or cut short has a winner, and a full one completes it") {
  options.budget_seconds = 0;
  const tw::TuneReport first = tune(flawless);
  CHECK(timed(first) == 1);
  CHECK(first.winner() != nullptr);
  options.budget_seconds.reset();
  options.quick = true;
  const tw::TuneReport quick = tune(flawless);
  CHECK(quick.resumed == 1);
  CHECK(code_of_winner(quick) == best_combination());
  options.quick = false;
  CHECK(timed(tune(flawless)) == sum_of_parts);
}

TEST_CASE_FIXTURE(PartsTuner, "shards share each part, and the last sweep only combines what they found") {
  const std::string words = flawless + " first.stages=1 second.stages=1";
  const std::string best = best_combination();
  options.shards = 3;
  for (options.shard = 0; options.shard < options.shards; ++options.shard) CHECK(code_of_winner(tune(words)) != best);
  options.shard = 0;
  options.shards = 1;
  const tw::TuneReport whole = tune(words);
  CHECK(code_of_winner(whole) == best);
  CHECK(whole.resumed >= sum_of_parts);
  CHECK(timed(whole) - whole.resumed <= 3 * 3);
}

TEST_CASE_FIXTURE(PartsTuner, "parts whose turn came before anything could run get another") {
  kernel.trace = [trace = kernel.trace](const auto& variant, const tw::Settings& settings, const auto& target) {
    const bool is_small = settings.contains("second.block_T") && settings.at("second.block_T") == 32;
    if (is_small) throw tw::Error(tw::Error::Kind::Refused, "too small");
    return trace(variant, settings, target);
  };
  CHECK(code_of_winner(tune(flawless)) == best_combination());
}

TEST_CASE_FIXTURE(PartsTuner, "values and constraints hold their own part") {
  const tw::TuneReport report = tune(flawless + " block_T=64 second.block_T=64 second.threads=64 first.stages=7");
  for (const tw::Trial& trial : report.trials) {
    CHECK(trial.settings.at("second.threads") == 64);
    CHECK(trial.settings.at("first.stages") == 7);
  }
  CHECK(timed(report) == 5);
  expect_contains(tune("second.block_T=32 second.threads=64").failure, "refuse every configuration of second");
}

TEST_CASE_FIXTURE(PartsTuner, "the simulator ranks parts in turn") {
  options.device.kind = tw::DeviceKind::Sim;
  const tw::TuneReport report = tune("T=1000000 first.flaw=0 second.flaw=0");
  CHECK(report.count(Outcome::Estimated) == sum_of_parts);
  for (const char* name : {"block_T", "first.block_T", "second.block_T"})
    CHECK(report.winner()->settings.at(name) == 128);
}

TEST_CASE_FIXTURE(PartsTuner, "list, check and explain know the parts") {
  const std::string listed = command("list thrice --arch sm_90a").output;
  expect_contains(listed, "Space on sm_90a: 3 configurations\n  block_T ");
  expect_contains(listed, "Space of second on sm_90a: 14 configurations\n  second.block_T ");

  const std::string check = "check thrice --device sim --all --set T=70 --set first.flaw=0 --set second.flaw=0";
  expect_contains(command(check).output, "21 passed, 0 failed, 4 refused");
  expect_contains(command(check + " --set first.block_T=64").output, "15 passed, 0 failed, 2 refused");
  expect_contains(command(check + " --set first.block_T=5").errors, "has first.block_T=5");

  CHECK(command("explain thrice --set second.threads=64 -o " + path("page.html")).status == 0);
  expect_contains(tw::runtime::read_file(path("page.html")), R"("parts":[["block_T"],["first.block_T","first.flaw")");
}
