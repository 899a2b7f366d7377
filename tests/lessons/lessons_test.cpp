// Runs the commands that each lesson shows.
#include <doctest/doctest.h>
#include <swiglu.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "runtime/devices/device.h"
#include "runtime/support/files.h"
#include "runtime/support/process.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"

extern "C" {
tw_status start_swiglu(swiglu_module** module, tw_error* error);
tw_status apply_swiglu(const swiglu_module* module, const float* gate, const float* up, float* out, int64_t rows,
                       void* stream, tw_error* error);
}

namespace {

using support::expect_contains;

/// The output of each command in a lesson's opening comment. Files go to a scratch folder.
std::vector<std::string> outputs_of(const std::string& lesson, const std::vector<int>& statuses) {
  const tw::runtime::TemporaryDirectory scratch;
  const std::string program = "build/bin/lesson_" + lesson.substr(0, 1), mark = "//   " + program + " ";
  std::vector<std::string> outputs;
  std::ifstream source("examples/lessons/" + lesson + ".cpp");
  for (std::string line; std::getline(source, line);) {
    if (!line.starts_with(mark)) continue;
    std::istringstream words(line.substr(mark.size(), line.find("  ", mark.size()) - mark.size()));
    std::vector<std::string> command = {support::build_directory() / program.substr(program.find('/') + 1)};
    for (std::string word; words >> word;)
      command.push_back(command.back() == "-o" ? (scratch.path() / word).string() : word);
    const tw::runtime::Finished finished = tw::runtime::run_process(command);
    CHECK_MESSAGE(finished.status == statuses.at(outputs.size()), line, "\n", finished.output, finished.errors);
    outputs.push_back(finished.output);
  }
  REQUIRE(outputs.size() == statuses.size());
  return outputs;
}

int bank_conflicts(const std::string& report) {
  int total = 0;
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) {
    if (line.find("bank conflicts") != std::string::npos) total += std::stoi(line.substr(line.rfind(": ") + 1));
  }
  return total;
}

}  // namespace

TEST_CASE("lesson 1: a first kernel") { expect_contains(outputs_of("1_first_kernel", {0, 0, 0, 0})[3], ".entry"); }

TEST_CASE("lesson 2: reductions") { expect_contains(outputs_of("2_reductions", {0, 0})[0], "1 passed"); }

TEST_CASE("lesson 3: padding and swizzling both cut bank conflicts") {
  const auto reports = outputs_of("3_shared_tiles", {0, 0, 0, 0});
  CHECK(bank_conflicts(reports[1]) < bank_conflicts(reports[0]));
  CHECK(bank_conflicts(reports[2]) < bank_conflicts(reports[0]));
}

TEST_CASE("lesson 4: the loop becomes TMA and wgmma") {
  const std::string ptx = outputs_of("4_pipelined_gemm", {0, 0, 0, 0})[2];
  expect_contains(ptx, "cp.async.bulk.tensor");
  expect_contains(ptx, "wgmma.mma_async");
}

TEST_CASE("lesson 5: the checker names each bug's line and tensor") {
  const auto reports = outputs_of("5_finding_a_bug", {1, 1, 0});
  for (const int bug : {0, 1}) expect_contains(reports[bug], "5_finding_a_bug.cpp:");
  expect_contains(reports[0], "total");
  expect_contains(reports[1], "partial");
}

TEST_CASE("lesson 6: tuning") { expect_contains(outputs_of("6_tuning", {0, 0, 0, 0})[1], "0 failed"); }

TEST_CASE("lesson 7: the export loads from C, or says why it cannot") {
  outputs_of("7_export", {0});
  swiglu_module* module = nullptr;
  tw_error error{};
  const bool has_device = tw::gpu_count() > 0;
  CHECK(start_swiglu(&module, &error) == (has_device ? TW_OK : TW_DRIVER_ERROR));
  if (has_device) {
    swiglu_unload(module);
  } else {
    expect_contains(error.text, "CUDA");
  }
}

TEST_CASE("lesson 7: the export is called from C on a GPU") {
  if (!support::has_gpu()) return;
  swiglu_module* module = nullptr;
  tw_error error{};
  REQUIRE_MESSAGE(start_swiglu(&module, &error) == TW_OK, error.text);
  tw::HostTensor rows(tw::DType::F32, {3, 512});
  rows.set(1500, 2);
  const auto gpu = tw::runtime::open_device({tw::DeviceKind::Gpu});
  const tw::runtime::Memory in = gpu->allocate(rows.bytes().size()), out = gpu->allocate(rows.bytes().size());
  gpu->upload(in.get(), rows.bytes());
  const auto floats = [](const tw::runtime::Memory& memory) { return reinterpret_cast<float*>(memory.get()); };
  CHECK(apply_swiglu(module, floats(in), floats(in), floats(out), 3, nullptr, &error) == TW_OK);
  gpu->download(rows.bytes(), out.get());
  CHECK(rows.get(1500) == doctest::Approx(4 / (1 + std::exp(-2))));
  swiglu_unload(module);
}
