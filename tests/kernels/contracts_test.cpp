// The shipped kernels against their references: over their spaces, and at the corners of their contracts.
#include <doctest/doctest.h>

#include "kernels/shipped.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"

namespace {

struct Corners {
  std::vector<std::string> kernels;
  std::vector<std::string> problems;  ///< As `support::request_of` reads them.
};

const std::vector<Corners> corners = {
    {{"l2norm_fwd", "l2norm_bwd", "layernorm_fwd", "layernorm_bwd"},
     {"T=0 D=128", "T=1 D=24 dtype=f16", "T=2 D=768", "T=77 D=96 dtype=f32", "T=1000 D=7", "T=9 D=100 dtype=f32",
      "T=33 D=130 dtype=f16", "T=5 D=1023", "T=6 D=1000 dtype=f16", "T=3 D=5120", "T=2 D=16384",
      "T=2 D=20001 dtype=f32", "T=2 D=65536"}},
    {{"l2norm_fwd", "layernorm_fwd"}, {"T=40 D=1", "T=3 D=64 eps=0.5"}},
    {{"layernorm_fwd", "layernorm_bwd"}, {"T=19 D=200 weight_dtype=f32", "T=4 D=33 dtype=f16 weight_dtype=f32"}},
    {{"gemm"},
     {"M=0 N=64 K=64", "M=1 N=8 K=8", "M=77 N=264 K=72 dtype=f16", "M=129 N=128 K=128", "M=1000 N=24 K=40",
      "M=5 N=40 K=2056"}},
    {{"gated_mlp_fwd", "gated_mlp_bwd"},
     {"T=0 H=64 I=64", "T=1 H=8 I=8", "T=77 H=72 I=200 dtype=f16", "T=129 H=136 I=24", "T=1000 H=16 I=40"}},
    {{"gated_mlp_fwd"}, {"T=130 H=40 I=136 +gate +up", "T=3 H=64 I=1032 +up"}},
    {{"nsa_fwd"},
     {"B=0 TQ=8 TK=8", "B=1 TQ=0 TK=40", "B=2 TQ=19 TK=19 HQ=2 H=2 K=32 V=32 S=3 block_size=16",
      "B=1 TQ=37 TK=100 HQ=8 H=2 K=64 V=32 S=5 block_size=32 dtype=f16 +block_counts",
      "B=3 TQ=1 TK=333 HQ=16 H=1 K=128 V=128 S=16 block_size=64",
      "B=1 TQ=9 TK=300 HQ=8 H=1 K=192 V=128 S=2 block_size=128 scale=0.3",
      "B=1 TQ=70 TK=70 HQ=32 H=1 K=32 V=64 S=1 N=5 block_size=16 +cu_seqlens +block_counts",
      "B=1 TQ=150 TK=150 HQ=4 H=1 K=64 V=64 S=4 N=3 block_size=64 +cu_seqlens"}},
    {{"wy_bwd"},
     {"B=1 T=0", "B=1 T=1 H=1 HV=1 K=64 V=64 C=64 +g", "B=2 T=77 H=1 HV=3 K=32 V=48 C=32 +g",
      "B=1 T=45 H=2 HV=2 K=20 V=100 C=16 dtype=f16", "B=1 T=70 H=1 HV=1 K=256 V=256 C=64 +g",
      "B=1 T=30 H=1 HV=2 K=7 V=33 C=64 +g", "B=1 T=200 H=1 HV=2 K=64 V=32 C=64 N=5 +cu_seqlens +g",
      "B=1 T=90 H=2 HV=2 K=128 V=128 C=32 N=2 +cu_seqlens"}},
};

std::vector<tw::DeviceOptions> targets_of(tw::DeviceKind kind) {
  if (kind == tw::DeviceKind::Gpu) return {{kind}, {kind, tw::Arch::sm_80}};
  return {{kind, tw::Arch::sm_90a}, {kind, tw::Arch::sm_80}};
}

void check_spaces(tw::DeviceKind kind) {
  for (const tw::DeviceOptions& device : targets_of(kind)) {
    for (const tw::Kernel& kernel : kernels::shipped()) {
      support::expect_passes(kernel, {.device = device});
      support::expect_passes(kernel, {.device = device, .sample = 4, .seed = 1});
    }
  }
}

void check_corners(tw::DeviceKind kind) {
  for (const tw::DeviceOptions& device : targets_of(kind)) {
    for (const auto& [names, problems] : corners) {
      for (const std::string& name : names) {
        for (const std::string& problem : problems) {
          support::expect_passes(support::shipped(name), {.request = support::request_of(problem), .device = device});
        }
      }
    }
  }
}

}  // namespace

TEST_CASE("the default and a seeded sample of each space are right on both targets") {
  check_spaces(tw::DeviceKind::Sim);
}

TEST_CASE("a shape for which the constraints leave nothing still has a space") {
  support::expect_passes(support::shipped("nsa_fwd"),
                         {.request = support::request_of("TQ=5 TK=66 H=1 HQ=6 K=192 V=192 S=2 block_size=128"),
                          .device = {tw::DeviceKind::Sim, tw::Arch::sm_80},
                          .all = true});
}

TEST_CASE("odd shapes are right on both targets") { check_corners(tw::DeviceKind::Sim); }

TEST_CASE("the default and a seeded sample of each space are right on both targets on the GPU") {
  if (support::has_gpu()) check_spaces(tw::DeviceKind::Gpu);
}

TEST_CASE("odd shapes are right on both targets on the GPU") {
  if (support::has_gpu()) check_corners(tw::DeviceKind::Gpu);
}
