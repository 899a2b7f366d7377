#include <doctest/doctest.h>

#include "runtime/call/adapt.h"
#include "runtime/call/describe.h"
#include "runtime/tuned/configure.h"
#include "tests/runtime/toys.h"
#include "tests/support/expect.h"

using support::expect_bad_input;
using support::request_of;
using tw::DType;
using tw::runtime::adapt_inputs;

namespace {

const tw::Kernel affine = toys::affine();

std::string resolved(const std::string& words, const std::map<std::string, tw::TensorType>& given = {}) {
  return tw::runtime::describe(affine, tw::resolve(affine, request_of(words), given).problem);
}

}  // namespace

TEST_CASE("a problem comes from the tensors, then the request, then the examples") {
  CHECK(resolved("") == "dtype=bf16 T=37 D=32 N=3 lazy=0");
  CHECK(resolved("T=0 dtype=f32 lazy=-1") == "dtype=f32 T=0 D=32 N=3 lazy=-1");
  CHECK(resolved("T=5", {{"x", {DType::BF16, {5, 7}}}, {"bias", {DType::F32, {7}}}, {"starts", {DType::I32, {9}}}}) ==
        "dtype=bf16 weight_dtype=f32 T=5 D=7 N=8 lazy=0 +bias +starts +bias_copy");
  CHECK(resolved("+bias_copy") == resolved("+bias"));

  const tw::Resolved both = tw::resolve(affine, request_of("scale=1e-3 threads=64"));
  CHECK(both.problem.scalars.at("scale") == 1e-3);
  CHECK(both.settings == tw::Settings{{"threads", 64}});
  CHECK(tw::type_of(affine, both.problem, "starts").shape == tw::Shape{4});
}

TEST_CASE("a request that cannot be met says why") {
  const auto refused = [](const char* words, const char* part,
                          const std::map<std::string, tw::TensorType>& given = {}) {
    expect_bad_input(part, [&] { resolved(words, given); });
  };
  refused("blockT=4", "affine has no parameter 'blockT'; it takes block_T, threads, T, D");
  refused("+x", "no optional tensor 'x'; it has bias, starts, bias_copy");
  refused("block_T=4.5", "block_T must be a 32-bit integer, but it is '4.5'");
  refused("T=4294967297", "T must be a 32-bit integer");
  refused("T=-1", "T is -1 as set, but it must lie between 0 and");
  refused("D=0", "between 1 and");
  refused("T=2000000000 D=2000000000", "no device can hold tensor x");
  refused("scale=nan", "scale must be a finite f32 number");
  refused("scale=", "scale must be a finite f32 number");
  refused("dtype=f16", "dtype is f16, but affine takes bf16 or f32");
  refused("dtype=f32", "dtype is f32, but affine takes bf16 where tensor x is bf16", {{"x", {DType::BF16, {1, 8}}}});
  refused("", "tensor bias is bf16, but affine takes f32 where tensor x is f32",
          {{"x", {DType::F32, {1, 8}}}, {"bias", {DType::BF16, {8}}}});
  refused("", "D is 8 in tensor x[T, D] = [1, 8], but 9 in tensor bias[D] = [9]",
          {{"x", {DType::F32, {1, 8}}}, {"bias", {DType::F32, {9}}}});
  refused("T=2", "T is 1 in tensor x[T, D] = [1, 8], but 2 as set", {{"x", {DType::F32, {1, 8}}}});
  refused("", "tensor x has shape [8], but affine takes [T, D]", {{"x", {DType::F32, {8}}}});
  refused("", "N is -1 in tensor starts[N+1]", {{"starts", {DType::I32, {0}}}});
}

TEST_CASE("inputs may have i64 indices, extra leading dimensions and company") {
  tw::Tensors inputs = {{"x", toys::counting(DType::BF16, {2, 3, 8})},
                        {"starts", toys::counting(DType::I64, {4})},
                        {"unrelated", toys::counting(DType::Bool, {1})}};
  const auto adapted = adapt_inputs(affine, inputs, {});
  CHECK(adapted.tensors.size() == 2);
  CHECK(adapted.tensors.at("x").shape() == tw::Shape{6, 8});
  CHECK(adapted.tensors.at("starts").dtype() == DType::I32);
  CHECK(adapted.tensors.at("starts")(3) == 3);
  tw::Tensors outputs = {{"y", {DType::BF16, {6, 8}}}};
  tw::runtime::restore_leading_dimensions(affine, adapted, outputs);
  CHECK(outputs["y"].shape() == tw::Shape{2, 3, 8});

  // The first tensor decides, so a statistic that kept its reduced axis does not add one to the outputs.
  const auto kept =
      adapt_inputs(toys::accumulate(), {{"x", {DType::F32, {6, 8}}}, {"total", {DType::F32, {6, 1, 8}}}}, {});
  CHECK(kept.folded.at("T") == tw::Shape{6});

  expect_bad_input("tensor bias is missing", [&] { adapt_inputs(affine, inputs, request_of("+bias")); });
  inputs["starts"].set(2, 0x1p31);
  expect_bad_input("tensor starts must fit in i32, but element 2", [&] { adapt_inputs(affine, inputs, {}); });
  expect_bad_input("tensor total has the leading dimensions [3, 2], but the tensors before it have [2, 3]", [] {
    adapt_inputs(toys::accumulate(), {{"x", {DType::F32, {2, 3, 8}}}, {"total", {DType::F32, {3, 2, 8}}}}, {});
  });
}

TEST_CASE("leading dimensions that are flat already suit any others, and the outputs get the first") {
  const auto leading = [](const tw::Shape& x, const tw::Shape& total) {
    return adapt_inputs(toys::accumulate(), {{"x", {DType::F32, x}}, {"total", {DType::F32, total}}}, {})
        .folded.at("T");
  };
  CHECK(leading({2, 3, 8}, {1, 6, 8}) == tw::Shape{2, 3});
  CHECK(leading({1, 6, 8}, {2, 3, 8}) == tw::Shape{1, 6});
  CHECK(leading({2, 3, 8}, {2, 1, 3, 8}) == tw::Shape{2, 3});
  CHECK(leading({8}, {1, 8}).empty());
}

TEST_CASE("the configuration is the tuned one, else the default, else the first that is not refused") {
  const tw::Variant variant = tw::resolve(affine).problem.variant;
  const auto chosen = [&](const tw::Settings& stated, const tw::Settings& tuned, int refusals) {
    return tw::runtime::describe(tw::runtime::configure(affine, variant, {}, stated, tuned, [&](const auto&) {
      if (refusals-- > 0) throw tw::Error(tw::Error::Kind::Refused, "refusal " + std::to_string(refusals));
    }));
  };
  CHECK(chosen({}, {}, 0) == "block_T=4 threads=32");
  CHECK(chosen({}, {{"block_T", 16}, {"since_removed", 1}}, 0) == "block_T=16 threads=32");
  CHECK(chosen({}, {{"block_T", 64}}, 0) == "block_T=4 threads=32");
  CHECK(chosen({{"threads", 64}}, {{"block_T", 16}}, 0) == "block_T=4 threads=64");
  CHECK(chosen({}, {}, 1) == "block_T=1 threads=32");
  CHECK(chosen({}, {}, 2) == "block_T=4 threads=64");
  support::expect_error(tw::Error::Kind::Refused, "refusal 98", [&] { chosen({}, {{"block_T", 16}}, 100); });
  support::expect_error(tw::Error::Kind::Refused, "refusal 0", [&] { chosen({{"threads", 64}}, {}, 1); });
}
