// Sweeps against the test driver, whose clock counts the simulator's steps.
#include <doctest/doctest.h>

#include <future>

#include "runtime/call/expand.h"
#include "runtime/tools/check/sample.h"
#include "runtime/tuned/configure.h"
#include "tests/tune/fixture.h"
#include "tilewright/safetensors.h"

using support::expect_contains;
using tw::Outcome;
using namespace test_driver;

namespace {

int timed(const tw::TuneReport& report) { return report.count(Outcome::Finalist) + report.count(Outcome::Timed); }

}  // namespace

TEST_CASE_FIXTURE(Tuner, "a sweep refuses with reasons, times equal code once, and stores a winner") {
  const tw::TuneReport report = tune("flaw=0");
  CHECK(report.trials.size() == 12);
  CHECK(timed(report) == 5);
  CHECK(report.count(Outcome::Duplicate) == 5);
  CHECK(report.count(Outcome::Refused) == 2);
  CHECK(std::ranges::count(report.trials, "a thread needs a row", &tw::Trial::note) == 2);
  REQUIRE(report.winner() != nullptr);
  CHECK(report.winner()->samples >= 3);
  for (const tw::Trial& trial : report.trials) {
    if (trial.outcome == Outcome::Timed) CHECK(trial.microseconds >= report.winner()->microseconds);
  }
  CHECK(report.conditions.gpu == "Test Device");
  const auto records = tw::TuningStore(store).records();
  CHECK(records.size() == 5);
  CHECK(std::ranges::count(records, tw::TuningRecord{report.conditions, *report.winner()}) == 1);
}

TEST_CASE_FIXTURE(Tuner, "the fastest candidates are wrong, hang or fault, and cost only themselves") {
  options.timeout_seconds = 2;
  const tw::TuneReport report = tune("stages=1");
  REQUIRE(report.winner() != nullptr);
  CHECK(report.winner()->settings.at("flaw") == none);
  CHECK(timed(report) == 5);
  CHECK(trial_with(report, "flaw", skips_work).outcome == Outcome::Wrong);
  CHECK(trial_with(report, "flaw", skips_work_when_large).outcome == Outcome::Wrong);
  expect_contains(trial_with(report, "flaw", skips_work_when_large).note, "at full size");
  CHECK(trial_with(report, "flaw", never_ends).outcome == Outcome::Failed);
  expect_contains(trial_with(report, "flaw", never_ends).note, "timed out after 2 s");
  expect_contains(trial_with(report, "flaw", faults).note, "CUDA_ERROR_ILLEGAL_ADDRESS");
  CHECK(tune("stages=1").resumed == 9);  // The hang is not waited for again.
}

TEST_CASE_FIXTURE(Tuner, "a default that is wrong at full size does not discredit the others") {
  kernel.default_settings = [](const auto&...) {
    return tw::Settings{{"block_T", 128}, {"stages", 1}, {"threads", 32}, {"flaw", skips_work_when_large}};
  };
  const tw::TuneReport report = tune("stages=1 flaw=0,2");
  CHECK(report.count(Outcome::Wrong) == 1);
  CHECK(trial_with(report, "flaw", skips_work_when_large).outcome == Outcome::Wrong);
  CHECK(report.count(Outcome::Finalist) >= 1);
}

TEST_CASE_FIXTURE(Tuner, "of two candidates that disagree at full size, neither wins and neither is blamed") {
  const tw::TuneReport report = tune("block_T=128 stages=1 threads=32 flaw=0,2");
  expect_contains(report.failure, "disagree at full size");
  CHECK(report.count(Outcome::Timed) == 2);
  CHECK(tune("stages=1 flaw=0,2").winner()->settings.at("flaw") == none);
}

TEST_CASE_FIXTURE(Tuner, "a value may follow one that follows another") {
  const tw::Kernel& gemm = support::shipped("gemm");
  const auto requests = tw::runtime::expand(gemm, support::request_of("M=64,128 N=M K=N")).requests;
  CHECK(tw::resolve(gemm, requests.at(1)).problem["K"] == 128);
  support::expect_bad_input("in a circle", [&] { tw::runtime::expand(gemm, support::request_of("N=K K=N")); });
}

TEST_CASE_FIXTURE(Tuner, "a sweep with nothing right says so") {
  const auto finished = command("tune accumulate --device gpu --set flaw=1");
  CHECK(finished.status == 1);
  expect_contains(finished.output, "wrong: block_T=128 flaw=1");
  expect_contains(finished.errors, "no configuration ran and gave the right result");
}

TEST_CASE_FIXTURE(Tuner, "tuning leaves the caller's tensors as they were") {
  const tw::Problem problem = tw::resolve(kernel, support::request_of("T=500")).problem;
  const tw::Tensors inputs = tw::runtime::sample_inputs(kernel, problem, 7);
  tw::write_safetensors(path("in.safetensors"), inputs);
  const std::string before = tw::runtime::read_file(path("in.safetensors"));

  const tw::TuneReport report = tune("flaw=0 threads=32", &inputs);
  CHECK(report.winner() != nullptr);
  CHECK(report.conditions.extents.at("T") == 500);
  CHECK(!report.conditions.inputs.empty());
  CHECK(std::ranges::equal(inputs.at("total").bytes(),
                           tw::runtime::sample_inputs(kernel, problem, 7).at("total").bytes()));

  const auto finished = command("tune --device gpu --set flaw=0 --inputs " + path("in.safetensors"));
  expect_contains(finished.output, "5 timed");
  expect_contains(finished.output, "3 from the store");
  CHECK(tw::runtime::read_file(path("in.safetensors")) == before);
}

TEST_CASE_FIXTURE(Tuner, "a sweep that was cut short resumes, and an edited kernel starts over") {
  options.budget_seconds = 0;
  const tw::TuneReport first = tune("flaw=0");
  CHECK(timed(first) == 1);
  CHECK(first.winner() != nullptr);
  options.budget_seconds.reset();
  const tw::TuneReport second = tune("flaw=0");
  CHECK(second.resumed == 1);
  const tw::TuneReport third = tune("flaw=0");
  CHECK(third.resumed == 5);
  CHECK(*third.winner() == *second.winner());

  kernel.trace = [trace = kernel.trace](const auto& variant, tw::Settings settings, const auto& target) {
    settings["flaw"] = skips_work;
    return trace(variant, settings, target);
  };
  CHECK(tune("flaw=0").resumed == 0);
}

TEST_CASE_FIXTURE(Tuner, "shards run at once into one store, and their winners then meet") {
  const auto shard = [&](int index) {
    tw::TuneOptions own = options;
    own.shard = index;
    own.shards = 2;
    return tw::tune({{&kernel, support::request_of("flaw=0 stages=1")}}, own).at(0);
  };
  auto other = std::async(std::launch::async, shard, 1);
  CHECK(timed(shard(0)) == 3);
  CHECK(timed(other.get()) == 2);
  const tw::TuneReport whole = tune("flaw=0 stages=1");
  CHECK(whole.resumed == 5);
  CHECK(whole.count(Outcome::Finalist) == 2);
}

TEST_CASE_FIXTURE(Tuner, "a cases file sweeps ranges of buckets") {
  tw::runtime::write_file(path("cases"),
                          "\xef\xbb\xbf# Lengths\r\n\r\naccumulate T=64..256 flaw=0  # three\r\naccumulate T=0 flaw=0");
  const auto finished = command("tune --device gpu --quick --set threads=32 --cases " + path("cases"));
  CHECK(finished.status == 0);
  expect_contains(finished.output, "spread");
  expect_contains(finished.output, "4 cases in");
  std::set<std::int64_t> lengths;
  for (const auto& record : tw::TuningStore(store).records()) lengths.insert(record.conditions.extents.at("T"));
  CHECK(lengths == std::set<std::int64_t>{0, 64, 128, 256});
}

TEST_CASE_FIXTURE(Tuner, "bad requests are named before anything runs") {
  tw::runtime::write_file(path("cases"), "accumulate T=5\naccumulate E=5\n");
  const std::map<std::string, std::string> messages{
      {"--cases " + path("cases"), "cases:2: accumulate has no parameter 'E'"},
      {"--shard 3/2", "--shard takes I/N"},
      {"--set T=1,024", "not thousands"},
      {"--set T=8..4", "must rise"},
      {"--set stages=two", "whole number"}};
  for (const auto& [flags, message] : messages) {
    const auto finished = command("tune --device gpu " + flags);
    CHECK(finished.status == 2);
    expect_contains(finished.errors, message);
  }
  CHECK(!exists(store));
}

TEST_CASE_FIXTURE(Tuner, "the simulator checks and ranks by a marked estimate, and stores nothing") {
  const auto finished = command("tune accumulate --device sim --set flaw=0,1");
  CHECK(finished.status == 0);
  expect_contains(finished.output, "ESTIMATED, not measured");
  expect_contains(finished.output, "5 estimated, 1 wrong, 2 refused, 5 duplicate");
  CHECK(!exists(store));
}

TEST_CASE_FIXTURE(Tuner, "a sweep that is killed keeps its results, and takes its worker with it") {
  // It is killed while it waits for the candidate that never ends. Its output closes when the worker has gone too.
  const char* script = R"(
    "$0" tune --set flaw=0,3 --set stages=1 --timeout 600 &
    until "$0" merge | grep -q timed || ! kill -0 $!; do sleep 0.1; done
    kill -KILL $!)";
  CHECK(tw::runtime::run_process({"/bin/sh", "-c", script, support::build_directory() / "tests/driver/accumulate"})
            .status == 0);
  const tw::TuneReport report = tune("flaw=0 stages=1");
  CHECK(report.resumed >= 1);
  CHECK(report.winner() != nullptr);
}

TEST_CASE_FIXTURE(Tuner, "one call sweeps a range of buckets, and launches take each one's winner") {
  const tw::TuneJob job{.kernel = &kernel, .request = {.values = {{"T", "64..256"}, {"flaw", "0"}}}};
  const std::vector<tw::TuneReport> reports = tw::tune({job}, options);
  const tw::Settings& fastest = reports.back().winner()->settings;
  REQUIRE(reports.size() == 3);
  const tw::Variant& variant = reports.back().conditions.variant;
  CHECK(tw::runtime::tuned_settings(kernel, {variant, {{"T", 5000}}}, {}, "Test Device") == fastest);
  CHECK(tw::runtime::tuned_settings(kernel, {variant, {{"T", 1}}}, {}, "Test Device") == reports[0].winner()->settings);
}
