#include "tilewright/export.h"

#include <doctest/doctest.h>

#include "dsl/base/text.h"
#include "runtime/devices/gpu/cubin.h"
#include "tests/export/awkward.h"
#include "tests/export/project.h"
#include "tests/export/recorded.h"
#include "tests/support/command.h"
#include "tests/support/expect.h"
#include "tilewright/safetensors.h"
#include "tilewright/tuning_store.h"

using support::expect_bad_input;
using support::expect_contains;
using tw::runtime::read_file;
using tw::runtime::write_file;

namespace {

struct Exporter : Recorded {
  tw::Kernel kernel = awkward_kernel();

  /// Ships block_T = 2 for short calls and 8 for long ones.
  Exporter() {
    std::vector<tw::TuningRecord> records;
    for (const auto& [rows, block] : {std::pair(16, 2), std::pair(1024, 8)}) {
      records.push_back({{kernel.name, tw::resolve(kernel).problem.variant, {{"row count", rows}}},
                         {{{"block_T", block}}, "", tw::Outcome::Finalist, 1, 0, 1, 0, 0, "", "2030-01-01T00:00:00Z"}});
    }
    kernel.tuned = tw::records_to_json(records);
  }

  void write(const std::string& directory, const std::string& words = "", const tw::ExportOptions& options = {}) const {
    tw::export_kernels({{&kernel, support::request_of(words)}}, path(directory), options);
  }

  [[nodiscard]] std::map<std::string, std::string> files_in(const std::string& directory) const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(path(directory))) {
      files[entry.path().filename()] = read_file(entry);
    }
    return files;
  }
};

}  // namespace

TEST_CASE_FIXTURE(Exporter, "exported C is clean as C99 and C++, checks its arguments, and serves threads and devices" *
                                doctest::skip(driver_is_instrumented)) {
  write("first", "int=64,128");
  write("second", "+extra", {.cubins = tw::runtime::find_ptxas().has_value(), .prefix = "b_"});
  std::filesystem::copy("tests/export/calls.c", scratch.path());
  for (const std::string compiler : {"cc -std=c99 -O2 -Wstrict-prototypes", "c++ -x c++ -std=c++11"}) {
    forget();
    expect_quiet(shell(scratch.path(), compiler + " -pedantic -Wall -Wextra -Wshadow -Wconversion calls.c */*.c -ldl "
                                                  "-pthread -o calls && ./calls"));
    CHECK(tw::join(calls("REFUSED"), "\n") == "");
    CHECK(calls("allocate").empty());
    CHECK(calls("cubin").size() == (tw::runtime::find_ptxas() ? 2 : 0));
    CHECK(calls("load").size() == calls("unload").size());
    CHECK(calls("retain").size() == calls("release").size());
    CHECK(calls("green launch").size() == 2);
    const std::vector<std::string> launches = calls("launch");
    REQUIRE(launches.size() == 2 * (4 + 4 * 50));  // Neither a refused call nor an empty one launches anything.
    expect_contains(launches[0], " <32, ");        // 64 rows are nearer to 16, and 800 to 1024.
    expect_contains(launches[0], " 1073741824");   // scale = 2.0f
    expect_contains(launches[1], " 80");
    expect_contains(launches[2], " <100, ");
    expect_contains(launches[2], " 1056964608");  // The default, 0.5f
  }
  const support::ScopedVariable ampere("TEST_DRIVER_CAPABILITY", "80");
  expect_contains(shell(scratch.path(), "./calls").errors,
                  "no code for compute capability 8.0; export it with --arch sm_80");
}

TEST_CASE_FIXTURE(Exporter, "the same input gives the same bytes, and a new export replaces only the old one") {
  write("a", "int=32,128");
  write_file(path("a/notes.txt"), "mine");
  write("a");
  write("b");
  auto expected = files_in("b");
  expected["notes.txt"] = "mine";
  CHECK(files_in("a") == expected);
}

TEST_CASE_FIXTURE(Exporter, "a request that an export cannot honour whole is refused") {
  expect_bad_input("different scalars or parameters", [&] { write("a", "scale=1,2"); });
  expect_bad_input("no tuning results for the GPU 'H1000'", [&] { write("a", "", {.gpu_model = "H1000"}); });
}

TEST_CASE_FIXTURE(Recorded, "a case takes its variant from its file, and the header survives <complex.h>") {
  const auto zeros = [](std::int64_t rows, std::int64_t columns) {
    return tw::HostTensor(tw::DType::F16, {rows, columns});
  };
  tw::write_safetensors(
      path("in"), {{"x", zeros(1, 16)}, {"w_gate", zeros(24, 16)}, {"w_up", zeros(24, 16)}, {"w_down", zeros(16, 24)}});
  write_file(path("cases"), "gated_mlp_fwd @in");
  REQUIRE(
      support::run_command(tw::concat("export --cases ", path("cases").string(), " -o ", path("a").string())).status ==
      0);
  expect_contains(read_file(path("a/gated_mlp_fwd.h")), "dtype=f16 H=16 I=24");
  write_file(path("user.c"), "#include <complex.h>\n#include \"a/gated_mlp_fwd.h\"\nconst float complex unit = I;\n");
  expect_quiet(shell(scratch.path(), "cc -std=c99 -Wall -c user.c"));
}

TEST_CASE_FIXTURE(Exporter, "a failed export leaves the earlier one whole") {
  write("a");
  write_file(path("a/b_odd______ID_.h"), "mine");
  const auto before = files_in("a");
  expect_bad_input("is not part of an export", [&] { write("a", "", {.prefix = "b_"}); });
  expect_bad_input("no parameter 'E'", [&] { write("a", "E=1"); });
  const support::ScopedVariable broken("TILEWRIGHT_PTXAS", "/bin/false");
  support::expect_error(tw::Error::Kind::Failure, "failed", [&] { write("a", "int=128", {.cubins = true}); });
  CHECK(files_in("a") == before);
  CHECK_THROWS(write("new", "", {.cubins = true}));
  CHECK(!exists(path("new")));
}

TEST_CASE_FIXTURE(Exporter, "a loaded export keeps its names, buckets and defaults, and names what it lacks") {
  write("a", "scale=0.25");
  const tw::ExportedKernel loaded = tw::load_export(path("a")).at(0);
  CHECK(loaded.kernel.name == kernel.name);
  expect_bad_input("is an export, with no source", [&] { tw::check(loaded.kernel); });
  tw::Problem problem = tw::resolve(loaded.kernel).problem;
  CHECK(problem.scalars.at("scale") == 0.25);
  const tw::Shape shape{800, 64};
  const std::vector<tw::TensorView> tensors(3, {nullptr, shape});
  CHECK(loaded.load(problem.variant, {}).settings({tensors}).at("block_T") == 8);
  problem.variant.extents["int"] = 32;
  expect_bad_input("The export holds: dtype=f32 int=64", [&] { loaded.load(problem.variant, {}); });

  std::string manifest = read_file(path("a/manifest.json"));
  write_file(path("a/manifest.json"), manifest.substr(0, manifest.size() / 2));
  expect_bad_input("manifest.json", [&] { tw::load_export(path("a")); });
  write_file(path("a/manifest.json"), manifest.replace(manifest.find("\"version\": 1"), 12, "\"version\": 2"));
  expect_bad_input("from a newer Tilewright", [&] { tw::load_export(path("a")); });
}

TEST_CASE_FIXTURE(Recorded, "the first version of the manifest still loads and launches") {
  const tw::ExportedKernel loaded = tw::load_export("tests/formats/export_v1").at(0);
  CHECK(loaded.kernel.name == "l2norm_fwd");
  const tw::Shape matrix{100, 8}, vector{100};
  alignas(256) const std::byte memory{};
  const std::vector<tw::TensorView> tensors{{&memory, matrix}, {&memory, matrix}, {&memory, vector}};
  loaded.load(loaded.variants.at(0), {}).launch({tensors});
  CHECK(calls("launch").size() == 1);
}
