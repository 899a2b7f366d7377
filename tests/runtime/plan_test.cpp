#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <cmath>

#include "runtime/call/binder.h"
#include "runtime/devices/staged_call.h"
#include "runtime/jit/plan_json.h"
#include "tests/runtime/toys.h"
#include "tests/support/expect.h"

using support::expect_bad_input;
using tw::DType;
using tw::Shape;
using namespace tw::runtime;

namespace {

using Term = tw::plan::Term::Kind;
using Parameter = tw::plan::Parameter::Kind;
using Op = tw::detail::ScalarOp;

/// A plan for `affine` with D = 32, written out so that these tests do not depend on what the compiler chooses.
tw::plan::Plan example_plan() {
  return {.terms = {{.kind = Term::Extent, .name = "T"},
                    {.value = 32},
                    {.kind = Term::Multiprocessors},
                    {.kind = Term::Compute, .op = Op::Min, .operands = {0, 2}},
                    {.kind = Term::Compute, .op = Op::ShiftLeft, .operands = {2, 1}},
                    {.kind = Term::Compute, .op = Op::Div, .operands = {4, 0}},
                    {.kind = Term::Compute, .op = Op::NotEqual, .operands = {0, 1}}},
          .checks = {{6, "T must not be 32"}},
          .tensors = {{"x", DType::BF16, tw::Access::In, false, {0, 1}, 16},
                      {"y", DType::BF16, tw::Access::Out, false, {0, 1}, 16},
                      {"first", DType::F32, tw::Access::InOut, true, {0}, 4},
                      {"second", DType::F32, tw::Access::InOut, true, {0, 1}, 16}},
          .launches = {{.entry = "entry",
                        .blocks = 3,
                        .threads = 32,
                        .overlaps_previous = true,
                        .tensor_maps = {{0, {32, 4}, 64}},
                        .parameters = {{Parameter::Pointer, 3},
                                       {Parameter::Stride, 0, 0},
                                       {Parameter::Term, 5},
                                       {.kind = Parameter::Scalar, .name = "scale"},
                                       {Parameter::TensorMap, 0}}}}};
}

struct Binding {
  tw::Kernel kernel = toys::affine();
  tw::plan::Plan plan = example_plan();
  Shape shape = {5, 32};
  Shape strides;
  std::array<tw::TensorView, 5> views = {};
  std::uintptr_t x = 0x1000;
  tw::Call call{.workspace = reinterpret_cast<void*>(0x10000), .workspace_bytes = 1024};

  BoundPlan bind(std::int64_t tokens = 5) {
    views[0] = {reinterpret_cast<void*>(x), shape, strides};
    views[3] = {reinterpret_cast<void*>(0x2000), shape, strides};
    call.tensors = views;
    BoundPlan bound;
    Binder(kernel, {}, plan, 3).bind(std::array<std::int64_t, 4>{tokens}, call, bound);
    return bound;
  }
};

/// Stands for a kernel that stores one zero byte, `offset` bytes from the start of a tensor of the plan.
struct StrayStore final : Executable {
  tw::plan::Plan stated = example_plan();
  int tensor = 0;
  int offset = 0;

  [[nodiscard]] const tw::plan::Plan& plan() const override { return stated; }
  tw::sim::Statistics launch(const BoundPlan& bound, void*) const override {
    reinterpret_cast<char*>(bound.tensors[tensor].address)[offset] = 0;
    return {};
  }
};

}  // namespace

TEST_CASE_FIXTURE(Binding, "binding gives the grid, the workspace's parts and each parameter's bits") {
  strides = {40, 1};
  const BoundPlan bound = bind();
  CHECK(bound.launches[0].blocks == 3);
  CHECK(bound.launches[0].parameters ==
        std::vector<std::uint64_t>{0x10100, 40, (3ULL << 32) / 5, std::bit_cast<std::uint32_t>(2.0F), 0});
  CHECK(bound.tensors[3].strides == Shape{32, 1});
}

TEST_CASE_FIXTURE(Binding, "an empty call needs no memory and launches nothing") {
  shape = {0, 32};
  x = 0;
  call.workspace = nullptr;
  CHECK(bind(0).launches[0].blocks == 0);
}

TEST_CASE_FIXTURE(Binding, "an axis of length 1 may have any stride") {
  shape = {1, 32};
  strides = {3, 1};
  CHECK(bind(1).tensors[0].strides == Shape{32, 1});
}

TEST_CASE("a call that does not fit the plan is refused by name") {
  const auto refused = [](const char* part, const std::function<void(Binding&)>& spoil) {
    Binding binding;
    spoil(binding);
    expect_bad_input(part, [&] { binding.bind(); });
  };
  refused("tensor x has shape [5, 24], but this call needs [5, 32]", [](Binding& b) { b.shape = {5, 24}; });
  refused("tensor x is a null pointer", [](Binding& b) { b.x = 0; });
  refused("tensor x must be aligned to 16 bytes, but its address is off by 2", [](Binding& b) { b.x += 2; });
  refused("tensor x has strides [33, 1], but the outer ones must be", [](Binding& b) { b.strides = {33, 1}; });
  refused("its last axis must be contiguous", [](Binding& b) { b.strides = {64, 2}; });
  refused("none may be negative", [](Binding& b) { b.strides = {-32, 1}; });
  for (const std::int64_t stride : {0, 24}) {
    refused("overlap or interleave, which TMA cannot read", [&](Binding& b) { b.strides = {stride, 1}; });
    refused("overlap or interleave, which those of an output must not", [&](Binding& b) {
      b.plan.launches[0].tensor_maps.clear();
      b.strides = {stride, 1};
    });
  }
  refused("the workspace has 1023 bytes, but this call needs 1024", [](Binding& b) { --b.call.workspace_bytes; });
  refused("the workspace must be aligned", [](Binding& b) { b.call.workspace = reinterpret_cast<void*>(16); });
  refused("needs 12884901888 blocks", [](Binding& b) { b.plan.launches[0].blocks = 4; });
  expect_bad_input("T must not be 32", [] { Binding().bind(32); });
  expect_bad_input("would be 2147483648 long", [] { Binding().bind(1LL << 31); });
}

TEST_CASE("a plan survives JSON, and a damaged one is refused") {
  const std::string text = plan_to_text(example_plan());
  const tw::plan::Plan read = plan_from_text(text);
  CHECK(plan_to_text(read) == text);
  CHECK(read.launches[0].parameters == example_plan().launches[0].parameters);
  CHECK(read.launches[0].tensor_maps == example_plan().launches[0].tensor_maps);
  CHECK(read.terms[4].op == Op::ShiftLeft);

  const auto refused = [&](const std::string& before, const std::string& after, const char* part) {
    expect_bad_input(part, [&] { plan_from_text(std::string(text).replace(text.find(before), before.size(), after)); });
  };
  refused("[0,2]", "[0,3]", "there is no term 3");
  refused("[0,2]", "[0]", "term 3 cannot be computed");
  refused("\"min\"", "\"exp\"", "'exp' has no meaning");
  refused("\"tensor\":0", "\"tensor\":4", "there is no tensor 4");
  refused("\"axis\":0", "\"axis\":2", "there is no axis 2");
  refused("[32,4]", "[32]", "wrong rank");
  refused("\"alignment\":16", "\"alignment\":0", "alignment is 0");
  refused("\"checks\"", "\"cheques\"", "the launch plan is damaged");
  refused("{", "", "the launch plan is damaged");
}

TEST_CASE("outputs start as NaN, and a store next to a buffer is noticed") {
  const tw::Kernel kernel = toys::affine();
  const tw::Problem problem = tw::resolve(kernel, support::request_of("T=5")).problem;
  const tw::Tensors inputs = {{"x", {DType::BF16, {5, 32}}}};
  const auto device = open_simulator({});
  StagedCall call(*device, kernel, problem, inputs);
  const auto store = [&](int tensor, int offset) -> tw::Tensors& {
    StrayStore executable;
    executable.tensor = tensor;
    executable.offset = offset;
    return call.run(executable);
  };
  constexpr auto failure = tw::Error::Kind::Failure;
  support::expect_error(failure, "outside tensor y, at byte 1 after its end", [&] { store(1, 320); });
  support::expect_error(failure, "outside tensor x, at byte 7 before its start", [&] { store(0, -7); });
  support::expect_error(failure, "outside the workspace", [&] { store(2, 1024); });
  CHECK(std::isnan(store(1, 319).at("y")(0, 0)));
}
