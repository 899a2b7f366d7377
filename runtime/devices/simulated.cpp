// The simulator as a device. Its memory is the host's.
#include <algorithm>
#include <new>

#include "runtime/devices/device.h"

namespace tw::runtime {
namespace {

class SimulatedExecutable final : public Executable {
 public:
  explicit SimulatedExecutable(lowering::Lowered lowered) : lowered_(std::move(lowered)) {}

  [[nodiscard]] const plan::Plan& plan() const override { return lowered_.plan; }
  sim::Statistics launch(const BoundPlan& bound, void*) const override { return sim::simulate(lowered_, bound); }

 private:
  lowering::Lowered lowered_;
};

class SimulatedDevice final : public Device {
 public:
  explicit SimulatedDevice(const Target& target)
      : info_{.kind = DeviceKind::Sim, .target = target, .multiprocessors = sim::multiprocessors} {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] std::unique_ptr<Executable> load(const ir::Program& program) const override {
    return load_in_simulator(lowering::lower(program, {.target = info_.target}));
  }

  [[nodiscard]] Memory allocate(std::size_t bytes) const override {
    constexpr std::align_val_t alignment{plan::workspace_alignment};
    return {static_cast<std::byte*>(operator new(bytes, alignment)),
            [](std::byte* memory) { operator delete(memory, alignment); }};
  }

  void upload(std::byte* to, std::span<const std::byte> from) const override { std::ranges::copy(from, to); }
  void download(std::span<std::byte> to, const std::byte* from) const override {
    std::copy_n(from, to.size(), to.begin());
  }
  void fill(std::byte* to, std::byte value, std::size_t bytes) const override { std::fill_n(to, bytes, value); }
  void synchronize() const override {}

 private:
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Executable> load_in_simulator(lowering::Lowered lowered) {
  return std::make_unique<SimulatedExecutable>(std::move(lowered));
}

std::unique_ptr<Device> open_simulator(const Target& target) { return std::make_unique<SimulatedDevice>(target); }

}  // namespace tw::runtime
