// A GPU as a device.
#include <algorithm>

#include "dsl/base/text.h"
#include "runtime/devices/device.h"

namespace tw::runtime {
namespace {

using driver::api;
using driver::ContextScope;
using driver::require;

constexpr driver::Handle default_stream = nullptr;

driver::Address address_of(const std::byte* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

class GpuDevice final : public Device {
 public:
  GpuDevice(const driver::Gpu& gpu, const Target& target, Timing timing)
      : gpu_(&gpu), info_{DeviceKind::Gpu, gpu.model, target, gpu.multiprocessors}, timing_(timing) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  [[nodiscard]] std::unique_ptr<Executable> load(const ir::Program& program) const override {
    return load_on_gpu(*gpu_, compile(program, info_.target, timing_));
  }

  [[nodiscard]] Memory allocate(std::size_t bytes) const override {
    const ContextScope scope(*gpu_);
    driver::Address address = 0;
    if (const driver::Result result = api().allocate(&address, std::max<std::size_t>(bytes, 1)); result != 0) {
      driver::throw_failure(result, concat("allocating ", bytes, " bytes"));
    }
    return {reinterpret_cast<std::byte*>(address), [gpu = gpu_](std::byte* memory) {
              const ContextScope freeing(*gpu);
              api().free(address_of(memory));
            }};
  }

  void upload(std::byte* to, std::span<const std::byte> from) const override {
    const ContextScope scope(*gpu_, default_stream);
    if (!from.empty()) require(api().upload(address_of(to), from.data(), from.size()), "copying to it");
  }

  void download(std::span<std::byte> to, const std::byte* from) const override {
    const ContextScope scope(*gpu_, default_stream);
    if (!to.empty()) require(api().download(to.data(), address_of(from), to.size()), "copying from it");
  }

  void fill(std::byte* to, std::byte value, std::size_t bytes) const override {
    const ContextScope scope(*gpu_, default_stream);
    if (bytes == 0) return;
    require(api().fill(address_of(to), static_cast<unsigned char>(value), bytes, nullptr), "filling memory");
  }

  void synchronize() const override {
    const ContextScope scope(*gpu_, default_stream);
    require(api().context_synchronize(), "running a kernel");
  }

 private:
  const driver::Gpu* gpu_;
  DeviceInfo info_;
  Timing timing_;
};

}  // namespace

std::unique_ptr<Device> open_gpu(const driver::Gpu& gpu, const Target& target, Timing timing) {
  return std::make_unique<GpuDevice>(gpu, target, timing);
}

}  // namespace tw::runtime
