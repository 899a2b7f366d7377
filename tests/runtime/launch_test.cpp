#include <doctest/doctest.h>

#include <algorithm>
#include <array>

#include "runtime/devices/device.h"
#include "runtime/support/files.h"
#include "runtime/support/parallel.h"
#include "tests/runtime/toys.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"
#include "tilewright/launcher.h"
#include "tilewright/run.h"
#include "tilewright/tune.h"

using tw::DType;
using tw::Shape;
using namespace tw::runtime;

namespace {

/// One launcher serves many lengths from several threads, on the left halves of wider tensors.
void launch_many_lengths(const tw::DeviceOptions& options) {
  const tw::Kernel kernel = toys::accumulate();
  const tw::Launcher launcher(kernel, tw::resolve(kernel).problem.variant, options);
  const auto device = open_device(options);
  const std::int64_t compiles = compile_count();
  std::array<int, 24> wrong{};
  parallel_for(wrong.size(), [&](std::int64_t tokens) {
    tw::HostTensor host = toys::counting(DType::F32, {tokens, 64});
    const Memory x = device->allocate(host.bytes().size());
    const Memory total = device->allocate(host.bytes().size());
    device->upload(x.get(), host.bytes());
    device->upload(total.get(), host.bytes());
    const Shape shape = {tokens, 32};
    const Shape strides = {64, 1};
    const std::array<tw::TensorView, 2> tensors = {{{x.get(), shape, strides}, {total.get(), shape, strides}}};
    tw::Call call{.tensors = tensors};
    call.workspace_bytes = launcher.workspace_bytes(call);
    const Memory workspace = device->allocate(call.workspace_bytes);
    call.workspace = workspace.get();
    launcher.launch(call);
    device->download(host.bytes(), total.get());
    for (int i = 0; i < host.size(); ++i) wrong[tokens] += host.get(i) != i % 64 * (i % 64 < 32 ? 3 : 1) ? 1 : 0;
  });
  CHECK(std::ranges::count(wrong, 0) == wrong.size());
  CHECK(compile_count() == compiles);
}

void run_on_host_tensors(const tw::DeviceOptions& device) {
  const tw::Tensors outputs = tw::run(
      toys::affine(), {{"x", toys::counting(DType::BF16, {2, 3, 8})}, {"bias", toys::counting(DType::F32, {8})}},
      {.request = support::request_of("scale=0.5"), .device = device});
  CHECK(outputs.size() == 2);
  CHECK(outputs.at("y")(1, 2, 7) == 47 * 0.5 + 7);
  CHECK(outputs.at("bias_copy").dtype() == DType::F32);
}

}  // namespace

TEST_CASE("kernels run on host tensors and on views") {
  run_on_host_tensors({.kind = tw::DeviceKind::Sim});
  launch_many_lengths({.kind = tw::DeviceKind::Sim});
}

TEST_CASE("kernels run on host tensors and on views on the GPU") {
  if (!support::has_gpu()) return;
  run_on_host_tensors({.kind = tw::DeviceKind::Gpu});
  launch_many_lengths({.kind = tw::DeviceKind::Gpu});
}

TEST_CASE("with real tensors, an extent that only outputs have must be stated") {
  const tw::Kernel kernel = toys::row_sums();
  const tw::DeviceOptions simulator{.kind = tw::DeviceKind::Sim};
  const tw::Tensors inputs = {{"x", toys::counting(DType::F32, {10, 2})}};
  const auto run = [&](const char* words) { return tw::run(kernel, inputs, {support::request_of(words), simulator}); };
  support::expect_bad_input("no input of row_sums gives N, which sizes its output sums[N]", [&] { run(""); });
  support::expect_bad_input("--set M=", [&] { run("N=10 +spare"); });
  const tw::HostTensor sums = run("N=10").at("sums");
  REQUIRE(sums.shape() == Shape{10});
  for (int row = 0; row < 10; ++row) CHECK(sums(row) == 4 * row + 1);

  const TemporaryDirectory directory;
  tw::TuneOptions options;
  options.device = simulator;
  options.store = directory.path() / "store";
  support::expect_bad_input("--set N=", [&] { tw::tune({{&kernel, {}, &inputs}}, options); });
  CHECK(tw::tune({{&kernel, {}}}, options).at(0).conditions.extents.at("N") == 3);
}

TEST_CASE("a launcher keeps stated settings, and checks a call before it reads the shapes") {
  const tw::Kernel kernel = toys::affine();
  const tw::Launcher launcher(kernel, tw::resolve(kernel).problem.variant, {.kind = tw::DeviceKind::Sim},
                              {{"block_T", 16}});
  const Shape shape = {1000, 32};
  std::array<tw::TensorView, 5> tensors = {};
  support::expect_bad_input("the call has 0 tensors, but the kernel takes 5", [&] { launcher.launch({}); });
  support::expect_bad_input("tensor x has shape [], but the kernel takes [T, D]", [&] { launcher.launch({tensors}); });
  tensors[0].shape = shape;
  CHECK(launcher.settings({tensors}) == tw::Settings{{"block_T", 16}, {"threads", 32}});
  support::expect_bad_input("T must be below 1000", [&] { launcher.launch({tensors}); });
  support::expect_bad_input("the call has 2 scalars", [&] { launcher.launch({tensors, std::array{1.0, 2.0}}); });
  CHECK(launcher.alignment(0) >= 2);
}
