// The examples of docs/library.md.
#include <doctest/doctest.h>

#include <array>

#include "tests/support/expect.h"
#include "tilewright/launcher.h"
#include "tilewright/run.h"

TEST_CASE("the manual's call on host tensors") {
  const tw::Kernel& l2norm = support::shipped("l2norm_fwd");

  tw::HostTensor x(tw::DType::F32, {1, 2});
  x.set(0, 3);
  x.set(1, 4);
  const tw::Tensors outputs = tw::run(l2norm, {{"x", x}}, {.request = {.values = {{"eps", "0"}}}});
  const tw::CheckReport report = tw::check(l2norm, {.sample = 2});

  CHECK(outputs.at("y")(0, 1) == doctest::Approx(0.8));
  CHECK(report.passed());
}

TEST_CASE("the manual's call on device memory") {
  const tw::Kernel& l2norm = support::shipped("l2norm_fwd");
  const tw::DeviceOptions device{.kind = tw::DeviceKind::Sim};
  alignas(16) std::array<float, 12> memory = {3, 4, 0, 2};
  float *x = memory.data(), *y = x + 4, *rstd = x + 8;
  const std::int64_t rows = 2;
  void* stream = nullptr;

  const tw::Variant variant = tw::resolve(l2norm, {.values = {{"D", "2"}, {"dtype", "f32"}}}).problem.variant;
  const tw::Launcher launcher(l2norm, variant, device);

  const tw::Shape matrix = {rows, 2}, vector = {rows};
  const std::array<tw::TensorView, 3> tensors = {{{x, matrix}, {y, matrix}, {rstd, vector}}};
  launcher.launch({.tensors = tensors, .stream = stream});

  CHECK(y[0] == doctest::Approx(0.6));
  CHECK(rstd[1] == doctest::Approx(0.5));
}
