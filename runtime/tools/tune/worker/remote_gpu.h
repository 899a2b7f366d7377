// A GPU that another process drives, so that a hang or a fault ends that process and not this one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/devices/device.h"
#include "runtime/tools/tune/worker/protocol.h"

namespace tw::tuning {

class WorkerProcess;

/// For one thread. After a hang or a fault every call throws, and the caller makes a new one.
class RemoteGpu final : public runtime::Device {
 public:
  /// The worker is killed where one call takes longer than `timeout_seconds`.
  RemoteGpu(DeviceOptions options, double timeout_seconds);

  [[nodiscard]] bool alive() const;
  [[nodiscard]] std::int64_t l2_bytes() const { return l2_bytes_; }

  /// `image` is PTX or a cubin.
  [[nodiscard]] std::unique_ptr<runtime::Executable> load(const plan::Plan& plan, const std::string& image) const;
  /// Microseconds a call, for each sample. `executable` was loaded here.
  [[nodiscard]] std::vector<double> time(const runtime::Executable& executable,
                                         const std::vector<runtime::BoundPlan>& bounds, TimingMethod method) const;
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) const;

  [[nodiscard]] const runtime::DeviceInfo& info() const override { return info_; }
  [[nodiscard]] std::unique_ptr<runtime::Executable> load(const ir::Program& program) const override;
  [[nodiscard]] runtime::Memory allocate(std::size_t bytes) const override;
  void upload(std::byte* to, std::span<const std::byte> from) const override;
  void download(std::span<std::byte> to, const std::byte* from) const override;
  void fill(std::byte* to, std::byte value, std::size_t bytes) const override;
  void synchronize() const override;

 private:
  std::shared_ptr<WorkerProcess> worker_;
  runtime::DeviceInfo info_;
  std::int64_t l2_bytes_ = 0;
  double timeout_;
};

}  // namespace tw::tuning
