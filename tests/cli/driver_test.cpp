// The GPU path, against the test driver. It checks every call, and runs none of the shipped kernels.
#include <doctest/doctest.h>

#include "operators/shipped.h"
#include "runtime/support/files.h"
#include "tests/support/command.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"

using support::expect_contains;
using support::Finished;
using support::ScopedVariable;

namespace {

struct TestDriver {
  tw::runtime::TemporaryDirectory directory;
  ScopedVariable library{"TILEWRIGHT_CUDA_DRIVER", support::build_directory() / "tests/driver/libcuda.so.1"};
  ScopedVariable log_file{"TEST_DRIVER_LOG", directory.path() / "log"};
  std::string log;

  Finished run(const char* capability, const std::string& line) {
    const ScopedVariable chosen("TEST_DRIVER_CAPABILITY", capability);
    tw::runtime::write_file(directory.path() / "log", "");
    Finished finished = support::run_command(line);
    log = tw::runtime::read_file(directory.path() / "log");
    CHECK_MESSAGE(log.find("REFUSED") == std::string::npos, log);
    return finished;
  }
};

}  // namespace

TEST_CASE_FIXTURE(TestDriver, "the driver accepts every launch, and outputs that no kernel wrote fail the check") {
  for (const char* capability : {"90", "86"}) {
    const Finished finished = run(capability, "check --gpu 1");
    CHECK(finished.status == 1);
    expect_contains(finished.output, "unwritten");
    expect_contains(log, "retain 1");
    for (const tw::Kernel& kernel : kernels::shipped()) expect_contains(log, "launch tw_" + kernel.name);
    const bool is_hopper = capability == std::string("90");
    CHECK((log.find(" map(") != std::string::npos) == is_hopper);
    CHECK((log.find("overlaps") != std::string::npos) == is_hopper);
  }
}

TEST_CASE_FIXTURE(TestDriver, "an empty problem launches nothing") {
  CHECK(run("90", "check gemm --set M=0").status == 0);
  CHECK(log.find("launch") == std::string::npos);
}

TEST_CASE_FIXTURE(TestDriver, "the device and the target follow the hardware") {
  const std::string check = "check l2norm_fwd --set T=0";
  expect_contains(run("90", check).output, "on Test Device (sm_90a)");
  expect_contains(run("90", check + " --arch sm_80").output, "on Test Device (sm_80)");
  expect_contains(run("120", check).output, "on Test Device (sm_80)");
  expect_contains(run("75", check).output, "on sim (sm_90a)");
  expect_contains(run("75", check + " --device gpu").errors, "compute capability 7.5 and cannot run sm_80");
  expect_contains(run("86", check + " --arch sm_90a").errors, "compute capability 8.6 and cannot run sm_90a");
  expect_contains(run("86", "compile l2norm_fwd --arch sm_90a").output, ".target sm_90a");
  expect_contains(run("90", check + " --gpu 2").errors, "there is no GPU 2");
}

TEST_CASE_FIXTURE(TestDriver, "commands that run nothing create no context, and an old device tunes in the simulator") {
  for (const char* line : {"list gemm", "compile gemm"}) {
    CHECK(run("90", line).status == 0);
    CHECK(log.find("retain") == std::string::npos);
  }
  expect_contains(run("75", "tune l2norm_fwd --quick --set T=4").output, "ESTIMATED");
}
