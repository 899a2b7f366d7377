// The forward references on cases worked out from their contracts, and the samples that feed them.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "operators/matmul/references.h"
#include "operators/nsa/references.h"
#include "tests/references/samples.h"
#include "tilewright/error.h"

namespace references {
namespace {

tw::SampleArgs nsa_sample(int queries, int keys, int slots, int packed_sequences = 0) {
  Shapes integers{{"block_indices", {1, queries, 1, slots}}, {"block_counts", {1, queries, 1}}};
  if (packed_sequences > 0) integers["cu_seqlens"] = {packed_sequences + 1};
  auto args = sample({{"q", {1, queries, 2, 1}}, {"k", {1, keys, 1, 1}}, {"v", {1, keys, 1, 1}}}, integers);
  args.problem.variant.extents["block_size"] = 4;
  args.problem.scalars["scale"] = 0.5;
  return args;
}

void check_attends_to(tw::ExactArgs& args, int query, const std::vector<int>& keys) {
  for (int head = 0; head < 2; ++head) {
    double total = 0, weighted = 0;
    for (const int key : keys) {
      const double weight = std::exp(0.5 * args["q"](0, query, head, 0) * args["k"](0, key, 0, 0));
      total += weight;
      weighted += weight * args["v"](0, key, 0, 0);
    }
    CHECK(args["o"](0, query, head, 0) == doctest::Approx(weighted / total));
    CHECK(args["lse"](0, query, head) == doctest::Approx(std::log(total)));
  }
}

}  // namespace

TEST_CASE("the gemm reference agrees with a triple loop across its panels' edges") {
  auto args = widen(sample({{"a", {130, 131}}, {"b", {19, 131}}}), {{"c", {130, 19}}});
  kernels::gemm_reference(args);
  const tw::ExactTensor &a = args["a"], &b = args["b"], &c = args["c"];
  double worst = 0;
  for (int i = 0; i < 130 * 19; ++i) {
    double expected = 0;
    for (int k = 0; k < 131; ++k) expected += a(i / 19, k) * b(i % 19, k);
    worst = std::max(worst, std::abs(c(i / 19, i % 19) - expected));
  }
  CHECK(worst < 1e-12);
}

TEST_CASE("the MLP reference rounds its projections before the activation") {
  auto args = widen({}, {{"x", {1, 1}}, {"w_gate", {1, 1}}, {"w_up", {1, 1}}, {"w_down", {1, 1}}, {"out", {1, 1}}});
  args["x"](0, 0) = args["w_down"](0, 0) = 1;
  args["w_gate"](0, 0) = 257;
  args["w_up"](0, 0) = 259;
  kernels::gated_mlp_fwd_reference(args);
  CHECK(args["out"](0, 0) == 256 * 260);
}

TEST_CASE("the NSA reference reads the valid slots of the last positions") {
  auto args = widen(nsa_sample(3, 10, 4), {{"o", {1, 3, 2, 1}}, {"lse", {1, 3, 2}}});
  std::ranges::copy(std::vector{2, -1, 5, 0, /**/ 2, 0, 2, 1, /**/ -1, 2, 3, 0},
                    args["block_indices"].values().begin());
  std::ranges::copy(std::vector{3, 3, 9}, args["block_counts"].values().begin());
  kernels::nsa_fwd_reference(args);
  CHECK(args["o"](0, 0, 1, 0) == 0);
  CHECK(args["lse"](0, 0, 1) == -INFINITY);
  check_attends_to(args, 1, {8, 0, 1, 2, 3, 8});
  check_attends_to(args, 2, {8, 9, 0, 1, 2, 3});
}

TEST_CASE("the NSA reference counts blocks from each packed sequence's start") {
  auto args = widen(nsa_sample(9, 9, 1, 3), {{"o", {1, 9, 2, 1}}, {"lse", {1, 9, 2}}});
  std::ranges::fill(args["block_counts"].values(), 1);
  CHECK_THROWS_WITH_AS(kernels::nsa_fwd_reference(args), "cu_seqlens must rise from 0 to 9", tw::Error);
  std::ranges::copy(std::vector{0, 3, 3, 9}, args["cu_seqlens"].values().begin());
  args["block_indices"](0, 8, 0, 0) = 1;
  kernels::nsa_fwd_reference(args);
  check_attends_to(args, 4, {3, 4});
  check_attends_to(args, 8, {7, 8});
}

TEST_CASE("a small NSA sample holds the contract's awkward cases") {
  auto args = nsa_sample(64, 64, 4, 4);
  kernels::nsa_fwd_prepare(args);
  std::set<std::string> seen;
  for (int n = 0; n < 4; ++n) {
    if (args["cu_seqlens"](n) == args["cu_seqlens"](n + 1)) seen.insert("empty sequence");
  }
  for (int t = 0; t < 64; ++t) {
    const double first = args["block_indices"](0, t, 0, 0), second = args["block_indices"](0, t, 0, 1);
    if (first < 0) seen.insert("negative");
    if (first * 4 > t) seen.insert("future");
    if (first >= 0 && first == second) seen.insert("repeated");
    if (second >= 0 && first > second) seen.insert("unsorted");
    if (args["block_counts"](0, t, 0) < 0) seen.insert("count below 0");
    if (args["block_counts"](0, t, 0) > 4) seen.insert("count above S");
  }
  CHECK(seen.size() == 7);
}

TEST_CASE("a large NSA sample draws distinct past blocks evenly") {
  auto args = nsa_sample(4096, 4096, 4);
  kernels::nsa_fwd_prepare(args);
  const tw::HostTensor& indices = args["block_indices"];
  CHECK(indices(0, 5, 0, 2) == 4096);
  int faults = 0;
  double mean_place = 0;
  for (int t = 96; t < 4096; ++t) {
    const int current = t / 4;
    for (int s = 0; s < 4; ++s) {
      if (indices(0, t, 0, s) > current || (s > 0 && indices(0, t, 0, s) <= indices(0, t, 0, s - 1))) ++faults;
      mean_place += indices(0, t, 0, s) / current / 16000;
    }
  }
  CHECK(faults == 0);
  CHECK(std::abs(mean_place - 0.5) < 0.01);
}

}  // namespace references
