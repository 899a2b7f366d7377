// What the shipped kernels' default configurations come to, in PTX and after NVIDIA's assembler.
#include <doctest/doctest.h>

#include <sstream>

#include "kernels/shipped.h"
#include "runtime/compile/compile.h"
#include "runtime/compile/cubin.h"
#include "runtime/support/parallel.h"
#include "tests/support/expect.h"

using namespace tw::runtime;

namespace {

struct Case {
  std::string kernel;
  std::string problem;
  tw::Arch arch = tw::Arch::sm_90a;
};

/// The benchmark's widths, as a default configuration depends on them.
const std::vector<Case> model_sizes = {
    {"l2norm_fwd", "D=2048"},
    {"l2norm_bwd", "D=2048"},
    {"layernorm_fwd", "D=8192"},
    {"layernorm_bwd", "D=5120"},
    {"layernorm_bwd", "D=8192"},
    {"gemm", "N=4096 K=4096"},
    {"gated_mlp_fwd", "H=5120 I=17408 +gate +up"},
    {"gated_mlp_bwd", "H=5120 I=17408"},
    {"nsa_fwd", "HQ=64 H=4 K=128 V=128 S=16 block_size=64"},
    {"wy_bwd", "H=16 HV=32 K=128 V=128 C=64 +g"},
};

Compiled compile_default(const Case& one) {
  const tw::Kernel& kernel = support::shipped(one.kernel);
  const tw::Variant variant = tw::resolve(kernel, support::request_of(one.problem)).problem.variant;
  const tw::Target target = tw::Target::of(one.arch);
  // Not through the runtime, which would hide a refused default behind a slower configuration.
  return compile(*kernel.trace(variant, kernel.default_settings(variant, target), target), target);
}

/// The lines of `ptxas -v` that tell of lost speed. It must also have spoken of every launch.
std::string complaints(const std::string& log, std::size_t launches) {
  std::istringstream lines(log);
  std::string found;
  std::size_t clean = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads")) {
      ++clean;
    } else if (const std::size_t note = line.find("(C75"); note != std::string::npos) {
      if (found.find(line.substr(note, 7)) == std::string::npos) found += line + "\n";  // One of each kind.
    } else if (line.find("stack frame") != std::string::npos || line.find("warning") != std::string::npos) {
      found += line + "\n";
    }
  }
  return found.empty() && clean != launches ? "not every launch is reported:\n" + log : found;
}

}  // namespace

TEST_CASE("no default configuration has a stack frame, a spill or a C75xx note") {
  if (!find_ptxas()) {
    MESSAGE("skipped: there is no ptxas");
    return;
  }
  std::vector<Case> cases;
  for (const tw::Arch arch : {tw::Arch::sm_90a, tw::Arch::sm_80}) {
    for (const tw::Kernel& kernel : kernels::shipped()) cases.push_back({kernel.name, "", arch});
    for (const Case& one : model_sizes) cases.push_back({one.kernel, one.problem, arch});
  }
  std::vector<std::string> found(cases.size());
  parallel_for(std::ssize(cases), [&](std::int64_t i) {
    try {
      const Compiled compiled = compile_default(cases[i]);
      found[i] = complaints(assemble(compiled.ptx, cases[i].arch).log, compiled.plan.launches.size());
    } catch (const tw::Error& error) {
      found[i] = error.what();
    }
  });
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CHECK_MESSAGE(found[i].empty(), cases[i].kernel, " ", cases[i].problem, " on ", tw::name_of(cases[i].arch), ": ",
                  found[i]);
  }
}

TEST_CASE("each target gets its fast instructions") {
  const auto expect_all = [](const Case& one, const std::vector<std::string>& instructions) {
    const std::string ptx = compile_default(one).ptx;
    for (const std::string& instruction : instructions) {
      CHECK_MESSAGE(ptx.find(instruction) != std::string::npos, one.kernel, " has no ", instruction);
    }
  };
  for (Case one : model_sizes) {
    if (!one.kernel.starts_with("g")) continue;
    expect_all(one, {"cp.async.bulk.tensor", "mbarrier.try_wait", "wgmma.mma_async"});
    one.arch = tw::Arch::sm_80;
    expect_all(one, {"cp.async.c", "ldmatrix", "mma.sync"});
  }
  expect_all({"l2norm_fwd", "D=128"}, {"st.global.v4"});
}
