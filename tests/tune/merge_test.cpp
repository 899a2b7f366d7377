#include <doctest/doctest.h>

#include <future>

#include "dsl/base/text.h"
#include "runtime/tuned/records.h"
#include "tests/tune/fixture.h"

using tw::runtime::write_file;

namespace {

struct Shards : Tuner {
  tw::Variant variant = tw::resolve(kernel).problem.variant;

  /// Writes a dump of finalists for a GPU of that name, and returns its path.
  [[nodiscard]] std::string shard(const std::string& gpu, int count) const {
    std::vector<tw::TuningRecord> records;
    for (int i = 0; i < count; ++i) {
      records.push_back({{kernel.name, variant, {{"T", 100}}, "", gpu},
                         {.settings = {{"block_T", i}},
                          .outcome = tw::Outcome::Finalist,
                          .microseconds = 1.0 + i,
                          .date = "2030-01-01T00:00:00.000Z"}});
    }
    write_file(path(gpu + ".json"), tw::records_to_json(records));
    return path(gpu + ".json");
  }

  /// Four processes, each with a shard of its own.
  void merge_at_once(const std::string& flag, const std::string& value, int count) const {
    std::vector<std::string> shards;
    for (const char* gpu : {"a", "b", "c", "d"}) shards.push_back(shard(gpu, count));
    std::vector<std::future<support::Finished>> merges;
    for (const std::string& input : shards) {
      const std::vector<std::string> arguments{support::build_directory() / "tests/driver/accumulate", "merge", input,
                                               flag, value};
      merges.push_back(std::async(std::launch::async, tw::runtime::run_process, arguments));
    }
    for (auto& merge : merges) CHECK(merge.get().errors == "");
  }
};

}  // namespace

TEST_CASE_FIXTURE(Shards, "merges at once into one file keep every record") {
  for (const char* name : {"all.json", "all.sqlite"}) {
    merge_at_once("-o", path(name), 500);
    CHECK(tw::read_records(path(name)).size() == 4 * 500);
  }
  merge_at_once("--ship", path("kernels"), 500);
  CHECK(tw::read_records(path("kernels/accumulate/tuned.json")).size() == 4 * 2);
}

TEST_CASE_FIXTURE(Shards, "results are shipped to the operator's folder that holds the kernel") {
  const auto add_source = [&](const std::string& folder) {
    std::filesystem::create_directories(path(folder));
    write_file(path(folder + "/kernel.cpp"), "");
  };
  const std::string line = tw::concat("merge ", shard("a", 3), " --ship ", path("operators"));
  add_source("operators/sums/accumulate");
  std::filesystem::create_directories(path("operators/backup/accumulate"));
  REQUIRE(command(line).status == 0);
  CHECK(!tw::read_records(path("operators/sums/accumulate/tuned.json")).empty());
  CHECK(!std::filesystem::exists(path("operators/accumulate")));

  add_source("operators/backup/accumulate");
  support::expect_contains(command(line).errors, "accumulate has more than one folder");
  std::filesystem::create_directory(path("operators/accumulate"));
  REQUIRE(command(line).status == 0);
  CHECK(std::filesystem::exists(path("operators/accumulate/tuned.json")));
}

TEST_CASE_FIXTURE(Shards, "a file of no bytes is an empty store, and a cut dump is not") {
  write_file(path("killed.sqlite"), "");
  CHECK(command(tw::concat("merge ", path("killed.sqlite"), " ", shard("a", 3), " -o ", path("all.sqlite"))).status ==
        0);
  CHECK(tw::read_records(path("all.sqlite")).size() == 3);
  const auto alone = command("merge " + path("killed.sqlite") + " -o -");
  CHECK(alone.output == tw::records_to_json({}));
  support::expect_contains(alone.errors, "killed.sqlite holds no results");
  CHECK(std::filesystem::is_empty(path("killed.sqlite")));
  write_file(path("cut.json"), "{");
  support::expect_contains(command("merge " + path("cut.json")).errors, "cut.json");
}

TEST_CASE_FIXTURE(Shards, "two hundred files merge to what one file of the same records gives") {
  std::string inputs;
  for (int i = 0; i < 200; ++i) inputs += " " + shard(tw::concat("model-", i % 150), 20);
  REQUIRE(command("merge" + inputs + " -o " + path("all.json")).status == 0);
  CHECK(tw::read_records(path("all.json")).size() == 150 * 20);
  CHECK(command("merge " + path("all.json") + " -o -").output == tw::runtime::read_file(path("all.json")));
}
