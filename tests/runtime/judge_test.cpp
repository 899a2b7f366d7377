// Faults that only a GPU shows, on the simulator dressed up as one.
#include "runtime/tools/check/judge.h"

#include <doctest/doctest.h>

#include "tests/runtime/toys.h"
#include "tests/support/expect.h"

using namespace tw::runtime;

namespace {

struct PretendGpu final : Device {
  std::unique_ptr<Device> simulator = open_simulator({});
  DeviceInfo description{.kind = tw::DeviceKind::Gpu, .multiprocessors = tw::sim::multiprocessors};
  bool faulted = false;

  [[nodiscard]] const DeviceInfo& info() const override { return description; }
  [[nodiscard]] std::unique_ptr<Executable> load(const tw::ir::Program& program) const override {
    return simulator->load(program);
  }
  [[nodiscard]] Memory allocate(std::size_t bytes) const override { return simulator->allocate(bytes); }
  void upload(std::byte* to, std::span<const std::byte> from) const override { simulator->upload(to, from); }
  void download(std::span<std::byte> to, const std::byte* from) const override { simulator->download(to, from); }
  void fill(std::byte* to, std::byte value, std::size_t bytes) const override { simulator->fill(to, value, bytes); }
  void synchronize() const override {
    if (faulted) throw tw::Error(tw::Error::Kind::Failure, "illegal address");
  }
};

/// The real kernel, and then some mischief with the first byte of `y`.
struct Tampered final : Executable {
  std::unique_ptr<Executable> real;
  std::function<void(char&)> mischief;

  [[nodiscard]] const tw::plan::Plan& plan() const override { return real->plan(); }
  tw::sim::Statistics launch(const BoundPlan& bound, void* stream) const override {
    real->launch(bound, stream);
    mischief(*reinterpret_cast<char*>(bound.tensors[1].address));
    return {};
  }
};

}  // namespace

TEST_CASE("bits that differ between two runs fail a check, and nothing runs after a fault") {
  const tw::Kernel kernel = toys::affine();
  const tw::Problem problem = tw::resolve(kernel, support::request_of("dtype=f32")).problem;
  const auto program = kernel.trace(problem.variant, {}, {});
  PretendGpu device;
  Judge judge(device, kernel, problem, 0);
  Tampered executable;
  executable.real = device.load(*program);
  const auto message_after = [&](const std::function<void(char&)>& mischief) {
    executable.mischief = mischief;
    return judge.verdict(*program, executable).message;
  };

  char flip = 0;
  CHECK(message_after([](char& byte) { byte ^= 1; }) == "");
  CHECK(message_after([&](char& byte) { byte ^= flip++; }) == "y: two runs on the same inputs gave different bits");
  CHECK_FALSE(judge.device_is_lost());
  CHECK(message_after([&](char&) { device.faulted = true; }) == "illegal address");
  CHECK(judge.device_is_lost());
  CHECK(message_after([](char&) { FAIL_CHECK("it ran"); }) == Judge::lost_message);
}
