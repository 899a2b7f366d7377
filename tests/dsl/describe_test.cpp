#include <doctest/doctest.h>

#include <cmath>
#include <iostream>
#include <sstream>

#include "runtime/interpreter/interpreter.h"
#include "tilewright/request.h"
#include "tilewright/tilewright.h"

namespace {

using T = tw::Dynamic<"T", 100>;
using D = tw::Static<"D", 64>;
using N = tw::Dynamic<"N", 3>;

struct Scale {
  struct Config {
    int block_T = 4, threads = 64;
    TW_FIELDS(block_T, threads)
  };
  using Types = tw::Types<tw::bf16, tw::f32>;

  template <tw::Element E, tw::Element W> struct Args {
    tw::In<E, T, D> x;
    tw::Optional<tw::In<W, D>> bias;
    tw::Optional<tw::In<tw::i32, tw::Plus<N, 1>>> offsets;
    tw::Out<E, T, D> y;
    tw::Number<tw::f32> scale = [](const tw::Variant& variant) { return 1 / std::sqrt(variant["D"]); };
    tw::Number<tw::i32> shown = -1;
    tw::Option repeats = 2;
    TW_FIELDS(x, bias, offsets, y, scale, shown, repeats)
  };

  static Config configure(const tw::Variant& variant, const tw::Target&) {
    return {.block_T = variant["D"] > 1024 ? 1 : 8};
  }

  static tw::Space<Config> space(const tw::Variant& variant, const tw::Target&) {
    return tw::Space<Config>()
        .vary(&Config::block_T, {1, 4, 16})
        .vary(&Config::threads, {64, 256})
        .require("a thread has no element", [&](const Config& c) { return c.block_T * variant["D"] >= c.threads; });
  }

  template <tw::Element E, tw::Element W> static void define(Args<E, W> io, Config cfg) {
    tw::require(io.x.extent(T{}) < 1000, "too many tokens");
    tw::refuse_unless(cfg.block_T <= 16, "block_T is at most 16");
    tw::launch(tw::tiles(io.x, cfg.block_T), cfg.threads, [&](tw::Index block) {
      const tw::Range tokens = tw::range(block * cfg.block_T, cfg.block_T);
      auto value = tw::fragment(io.x(tokens, tw::all) * io.scale);
      for (int i = 0; io.bias && i < io.repeats.value(); ++i) value += io.bias(tw::all).along(0);
      tw::when(block == io.shown, [&] {
        tw::print("block", block);
        tw::print("value", value.rows(0, 1));
      });
      tw::copy(tw::cast<E>(value), io.y(tokens, tw::all));
    });
  }
};

const tw::Variant with_bias{tw::DType::BF16, tw::DType::F32, {{"D", 2}, {"repeats", 3}}, {"bias"}};

tw::HostTensor run(const tw::Variant& variant, std::int64_t tokens, double shown = -1) {
  tw::Tensors tensors = {
      {"x", {tw::DType::BF16, {tokens, 2}}}, {"bias", {tw::DType::F32, {2}}}, {"y", {tw::DType::BF16, {tokens, 2}}}};
  tensors["x"].set(1, 8);
  tensors["bias"].set(1, 10);
  const tw::Problem problem{variant, {{"T", tokens}}, {{"scale", 0.25}, {"shown", shown}}};
  tw::runtime::interpret(*tw::describe<Scale>("scale").trace(variant, {}, {}), problem, tensors, 1);
  return tensors["y"];
}

}  // namespace

TEST_CASE("one declaration gives the arguments, the types and the space") {
  const tw::Kernel kernel = tw::describe<Scale>("scale");
  const tw::Variant variant{.extents = {{"D", 64}}};
  CHECK(kernel.parameters == std::vector<std::string>{"block_T", "threads"});
  REQUIRE(kernel.tensors.size() == 4);
  CHECK(kernel.tensors[2].optional);
  CHECK(kernel.tensors[2].axes[0].plus == 1);
  CHECK(kernel.tensors[3].access == tw::Access::Out);
  CHECK(kernel.scalars[0].default_value(variant) == 0.125);
  REQUIRE(kernel.types.size() == 3);
  CHECK(kernel.types[1].tensors == std::vector{tw::DType::BF16, tw::DType::F32, tw::DType::I32, tw::DType::BF16});
  CHECK(kernel.default_settings(variant, {}) == tw::Settings{{"block_T", 8}, {"threads", 64}});
  const std::vector<tw::Candidate> space = kernel.space(variant, {});
  REQUIRE(space.size() == 6);
  CHECK(space[0].refusal.empty());
  CHECK(space[1].refusal == "a thread has no element");
}

TEST_CASE("optional tensors and options are compiled in") {
  tw::Variant without_bias = with_bias;
  without_bias.present.clear();
  CHECK(run(with_bias, 3)(0, 1) == 32);
  CHECK(run(without_bias, 3)(0, 1) == 2);
}

TEST_CASE("a kernel prints scalars and tiles") {
  const std::ostringstream printed;
  std::streambuf* const standard = std::cout.rdbuf(printed.rdbuf());
  run(with_bias, 9, 1);
  std::cout.rdbuf(standard);
  CHECK(printed.str() == "block = 1\nvalue[0, 0] = 0\nvalue[0, 1] = 30\n");
}

TEST_CASE("a call or a configuration that breaks a kernel's contract is rejected") {
  const tw::Kernel kernel = tw::describe<Scale>("scale");
  CHECK_THROWS_WITH(run(with_bias, 1000), doctest::Contains("too many tokens"));
  CHECK_THROWS_WITH(kernel.trace(with_bias, {{"block_T", 32}}, {}), doctest::Contains("block_T is at most 16"));
  CHECK_THROWS_WITH(kernel.trace(with_bias, {{"block", 32}}, {}),
                    "scale has no parameter 'block'; it has block_T, threads");
  CHECK_THROWS_WITH(kernel.trace({tw::DType::F16, tw::DType::F16}, {}, {}),
                    "scale does not take dtype f16 with weight_dtype f16");
}

TEST_CASE("the text that caches hash follows the configuration") {
  const tw::Kernel kernel = tw::describe<Scale>("scale");
  const auto text = [&](int threads) {
    return tw::ir::to_text(*kernel.trace(with_bias, {{"threads", threads}}, {}), false);
  };
  CHECK(text(64) == text(64));
  CHECK(text(64) != text(128));
}
