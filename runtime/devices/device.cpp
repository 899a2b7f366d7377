#include "runtime/devices/device.h"

#include "runtime/support/errors.h"

namespace tw::runtime {
namespace {

constexpr int oldest_capability = 80;

/// Null for the simulator.
const driver::Gpu* chosen_gpu(const DeviceOptions& options) {
  if (options.kind == DeviceKind::Sim) return nullptr;
  if (options.kind == DeviceKind::Gpu || options.ordinal != 0) return &driver::Gpu::open(options.ordinal);
  if (gpu_count() == 0) return nullptr;
  const driver::Gpu& gpu = driver::Gpu::open(0);
  return gpu.capability >= oldest_capability ? &gpu : nullptr;
}

bool can_run(const driver::Gpu& gpu, Arch arch) {
  return arch == Arch::sm_90a ? gpu.capability == 90 : gpu.capability >= oldest_capability;
}

Target target_for(const driver::Gpu* gpu, const std::optional<Arch>& arch) {
  if (gpu != nullptr && arch.value_or(gpu->target().arch) == gpu->target().arch) return gpu->target();
  return Target::of(arch.value_or(Arch::sm_90a));
}

}  // namespace

std::unique_ptr<Device> open_device(const DeviceOptions& options) {
  const driver::Gpu* gpu = chosen_gpu(options);
  const Target target = target_for(gpu, options.arch);
  if (gpu == nullptr) return open_simulator(target);
  if (!can_run(*gpu, target.arch)) {
    bad_input(gpu->model, " has compute capability ", gpu->capability / 10, ".", gpu->capability % 10,
              " and cannot run ", name_of(target.arch), " code; the simulator can");
  }
  return open_gpu(*gpu, target);
}

DeviceInfo compile_target(const DeviceOptions& options) {
  const driver::Gpu* gpu = gpu_count() > 0 ? chosen_gpu(options) : nullptr;
  const Target target = target_for(gpu, options.arch);
  return (gpu != nullptr && can_run(*gpu, target.arch) ? open_gpu(*gpu, target) : open_simulator(target))->info();
}

}  // namespace tw::runtime
