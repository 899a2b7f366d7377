// The worker's end: carries out the tuner's requests on the GPU.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <thread>

#include "runtime/devices/device.h"
#include "runtime/devices/gpu/stream.h"
#include "runtime/tools/tune/worker/protocol.h"
#include "tilewright/error.h"

namespace tw::tuning {
namespace {

class Server {
 public:
  Message answer(Verb verb, Message& request) {
    if (verb == Verb::Open) return open(request);
    if (verb == Verb::Load) return load(request);
    if (verb == Verb::Time) return time(request);
    if (verb == Verb::Allocate) {
      runtime::Memory memory = device_->allocate(request.take<std::size_t>());
      std::byte* address = memory.get();
      memories_[address] = std::move(memory);
      return Message::of(true, address);
    }
    if (verb == Verb::Synchronize) device_->synchronize();
    if (verb == Verb::Unload) programs_.erase(request.take<int>());
    if (verb == Verb::Free) memories_.erase(request.take<std::byte*>());
    if (verb == Verb::Launch) {
      const auto& program = programs_.at(request.take<int>());
      program->launch(request.take<runtime::BoundPlan>(), nullptr);
    }
    if (verb == Verb::Upload || verb == Verb::Download || verb == Verb::Fill || verb == Verb::Copy)
      move_bytes(verb, request);
    return Message::of(true);
  }

 private:
  Message open(Message& request) {
    const DeviceOptions options = request.take<DeviceOptions>();
    device_ = runtime::open_device(options);
    const driver::Gpu& gpu = driver::Gpu::open(options.ordinal);
    gpu_ = &gpu;
    context_.emplace(gpu);
    stream_.emplace();
    eviction_ = device_->allocate(eviction_bytes());
    return Message::of(true, gpu.model, gpu.multiprocessors, device_->info().target, gpu.l2_bytes);
  }

  Message load(Message& request) {
    programs_[++last_program_] = runtime::load_on_gpu(*gpu_, {request.take<plan::Plan>(), request.take<std::string>()});
    return Message::of(true, last_program_);
  }

  void move_bytes(Verb verb, Message& request) const {
    auto* address = request.take<std::byte*>();
    const auto bytes = request.take<std::size_t>();
    if (verb == Verb::Upload) device_->upload(address, window_.first(bytes));
    if (verb == Verb::Download) device_->download(window_.first(bytes), address);
    if (verb == Verb::Fill) device_->fill(address, request.take<std::byte>(), bytes);
    if (verb == Verb::Copy) {
      const auto to = reinterpret_cast<driver::Address>(address);
      driver::require(driver::api().copy(to, request.take<driver::Address>(), bytes), "copying a tensor");
    }
  }

  Message time(Message& request) const {
    const runtime::Executable& program = *programs_.at(request.take<int>());
    const auto bounds = request.take<std::vector<runtime::BoundPlan>>();
    const auto method = request.take<TimingMethod>();
    const driver::Stream& stream = stream_.value();
    // In a graph, the host's time to launch does not count against a short kernel.
    const driver::Graph graph(stream, [&] {
      for (int call = 0; call < method.calls; ++call) program.launch(bounds[call % bounds.size()], stream.handle());
    });
    const driver::Event start;
    const driver::Event end;
    std::vector<double> samples;
    for (int sample = 0; sample < method.samples; ++sample) {
      // A graph's first launch also uploads it, which would show in a short sample.
      if (method.overflows_cache || (sample == 0 && method.calls > 1)) graph.launch(stream);
      if (!method.overflows_cache) {
        const auto address = reinterpret_cast<driver::Address>(eviction_.get());
        driver::require(driver::api().fill(address, 0, eviction_bytes(), stream.handle()), "emptying the L2 cache");
      }
      start.record(stream);
      graph.launch(stream);
      end.record(stream);
      samples.push_back(end.microseconds_since(start) / method.calls);
    }
    return Message::of(true, samples);
  }

  [[nodiscard]] std::size_t eviction_bytes() const { return 4 * gpu_->l2_bytes; }

  Window window_{worker_window};
  const driver::Gpu* gpu_ = nullptr;
  std::unique_ptr<runtime::Device> device_;
  std::optional<driver::ContextScope> context_;
  std::optional<driver::Stream> stream_;
  runtime::Memory eviction_;
  std::map<std::byte*, runtime::Memory> memories_;
  std::map<int, std::unique_ptr<runtime::Executable>> programs_;
  int last_program_ = 0;
};

/// A worker that waits for a hanging kernel must not outlive a tuner that is killed.
[[noreturn]] void exit_with_tuner() {
  pollfd socket{worker_socket, POLLRDHUP, 0};
  while (poll(&socket, 1, -1) <= 0) continue;
  _exit(0);
}

}  // namespace

int serve_tuner() {
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(worker_socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0) {
    std::cerr << "this program is started by `tilewright tune`\n";
    return 2;
  }
  std::thread(exit_with_tuner).detach();
  Server server;
  std::optional<Message> failure;
  while (std::optional<Message> request = Message::receive(worker_socket)) {
    const auto verb = request->take<Verb>();
    Message reply;
    try {
      if (!failure) reply = server.answer(verb, *request);
    } catch (const Error& error) {
      failure = Message::of(false, error.kind(), std::string(error.what()));
    } catch (const std::exception& error) {
      failure = Message::of(false, Error::Kind::Internal, std::string(error.what()));
    }
    if (verb >= Verb::Unload) continue;
    if (!failure.value_or(reply).send(worker_socket)) break;
    failure.reset();
  }
  _exit(0);  // The driver frees everything at once.
}

}  // namespace tw::tuning
