#include "runtime/tools/tune/worker/remote_gpu.h"

#include <algorithm>

#include "runtime/tools/tune/worker/process.h"

namespace tw::tuning {
namespace {

/// For requests that wait on no kernel: starting the driver, or compiling PTX, can be slow on a busy host.
constexpr double patience_seconds = 300;

struct RemoteProgram final : runtime::Executable {
  std::shared_ptr<WorkerProcess> worker;
  plan::Plan launches;
  int id;

  RemoteProgram(std::shared_ptr<WorkerProcess> worker, plan::Plan launches, int id)
      : worker(std::move(worker)), launches(std::move(launches)), id(id) {}
  ~RemoteProgram() override { worker->tell(Message::of(Verb::Unload, id)); }

  [[nodiscard]] const plan::Plan& plan() const override { return launches; }
  sim::Statistics launch(const runtime::BoundPlan& bound, void* /*stream*/) const override {
    worker->tell(Message::of(Verb::Launch, id, bound));
    return {};
  }
};

}  // namespace

RemoteGpu::RemoteGpu(DeviceOptions options, double timeout_seconds)
    : worker_(std::make_shared<WorkerProcess>()), timeout_(timeout_seconds) {
  options.kind = info_.kind = DeviceKind::Gpu;
  Message reply = worker_->ask(Message::of(Verb::Open, options), patience_seconds);
  info_.gpu_model = reply.take<std::string>();
  info_.multiprocessors = reply.take<int>();
  info_.target = reply.take<Target>();
  l2_bytes_ = reply.take<std::int64_t>();
}

bool RemoteGpu::alive() const { return worker_->alive(); }

std::unique_ptr<runtime::Executable> RemoteGpu::load(const plan::Plan& plan, const std::string& image) const {
  Message reply = worker_->ask(Message::of(Verb::Load, plan, image), patience_seconds, /*harmless=*/true);
  return std::make_unique<RemoteProgram>(worker_, plan, reply.take<int>());
}

std::unique_ptr<runtime::Executable> RemoteGpu::load(const ir::Program& program) const {
  const runtime::Compiled compiled = runtime::compile(program, info_.target);
  return load(compiled.plan, compiled.ptx);
}

std::vector<double> RemoteGpu::time(const runtime::Executable& executable,
                                    const std::vector<runtime::BoundPlan>& bounds, TimingMethod method) const {
  const int id = dynamic_cast<const RemoteProgram&>(executable).id;
  return worker_->ask(Message::of(Verb::Time, id, bounds, method), timeout_ * method.samples)
      .take<std::vector<double>>();
}

runtime::Memory RemoteGpu::allocate(std::size_t bytes) const {
  Message reply = worker_->ask(Message::of(Verb::Allocate, bytes), patience_seconds, /*harmless=*/true);
  return {reply.take<std::byte*>(),
          [worker = worker_](std::byte* address) { worker->tell(Message::of(Verb::Free, address)); }};
}

void RemoteGpu::upload(std::byte* to, std::span<const std::byte> from) const {
  for (std::size_t done = 0; done < from.size(); done += window_bytes) {
    const std::size_t bytes = std::min(window_bytes, from.size() - done);
    std::memcpy(worker_->window().first(bytes).data(), from.data() + done, bytes);
    worker_->ask(Message::of(Verb::Upload, to + done, bytes), patience_seconds);
  }
}

void RemoteGpu::download(std::span<std::byte> to, const std::byte* from) const {
  for (std::size_t done = 0; done < to.size(); done += window_bytes) {
    const std::size_t bytes = std::min(window_bytes, to.size() - done);
    worker_->ask(Message::of(Verb::Download, from + done, bytes), patience_seconds);
    std::memcpy(to.data() + done, worker_->window().first(bytes).data(), bytes);
  }
}

void RemoteGpu::fill(std::byte* to, std::byte value, std::size_t bytes) const {
  worker_->tell(Message::of(Verb::Fill, to, bytes, value));
}

void RemoteGpu::copy(std::byte* to, const std::byte* from, std::size_t bytes) const {
  worker_->tell(Message::of(Verb::Copy, to, bytes, from));
}

void RemoteGpu::synchronize() const { worker_->ask(Message::of(Verb::Synchronize), timeout_); }

}  // namespace tw::tuning
