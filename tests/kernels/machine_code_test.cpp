// What the shipped kernels' default configurations come to, in PTX and after NVIDIA's assembler.
#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "kernels/shipped.h"
#include "runtime/devices/gpu/cubin.h"
#include "runtime/devices/gpu/ptxas_log.h"
#include "runtime/jit/compile.h"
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

/// What `ptxas -v` tells of lost speed. It must also have spoken of every launch.
std::string complaints(const std::string& log, const tw::plan::Plan& plan) {
  auto entries = read_ptxas_log(log);
  const auto is_clean = [&](const tw::plan::Launch& launch) {
    const EntryUsage& usage = entries[launch.entry];
    return usage.registers > 0 && usage.stack_bytes == 0 && usage.spilled_bytes == 0 && usage.notes.empty();
  };
  return std::ranges::all_of(plan.launches, is_clean) ? "" : "ptxas says:\n" + log;
}

}  // namespace

TEST_CASE("no default configuration has a stack frame, a spill or a C75xx note" * doctest::skip(!find_ptxas())) {
  std::vector<Case> cases;
  for (const tw::Arch arch : {tw::Arch::sm_90a, tw::Arch::sm_80}) {
    for (const tw::Kernel& kernel : kernels::shipped()) cases.push_back({kernel.name, "", arch});
    for (const Case& one : model_sizes) cases.push_back({one.kernel, one.problem, arch});
  }
  std::vector<std::string> found(cases.size());
  parallel_for(std::ssize(cases), [&](std::int64_t i) {
    try {
      const Compiled compiled = compile_default(cases[i]);
      found[i] = complaints(assemble(compiled.ptx, cases[i].arch).log, compiled.plan);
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
      CHECK_MESSAGE(ptx.find(instruction) != std::string::npos, one.kernel, " on ", tw::name_of(one.arch), " has no ",
                    instruction);
    }
  };
  for (const tw::Kernel& kernel : kernels::shipped()) {
    CHECK_MESSAGE(std::ranges::count(model_sizes, kernel.name, &Case::kernel) > 0, kernel.name, " has no model size");
  }
  const std::set<std::string> without_products = {"l2norm_fwd", "l2norm_bwd", "layernorm_fwd", "layernorm_bwd"};
  for (const Case& hopper : model_sizes) {
    const Case ampere{hopper.kernel, hopper.problem, tw::Arch::sm_80};
    if (without_products.contains(hopper.kernel)) {
      for (const Case& one : {hopper, ampere}) expect_all(one, {"ld.global.v4", "st.global.v4"});
    } else {
      expect_all(hopper, {"cp.async.bulk.tensor", "mbarrier.try_wait", "wgmma.mma_async"});
      expect_all(ampere, {"cp.async.c", "ldmatrix", "mma.sync"});
    }
  }
  expect_all({"l2norm_fwd", "D=128"}, {"st.global.v4"});
}
