#include "runtime/tools/tune/worker/protocol.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <cerrno>

#include "runtime/jit/plan_json.h"
#include "runtime/support/errors.h"

namespace tw::tuning {
namespace {

/// Repeats `transfer(done)` until it has moved `size` bytes.
bool transfer_all(std::size_t size, const auto& transfer) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = transfer(done);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    done += moved;
  }
  return true;
}

bool receive_all(int socket, char* to, std::size_t size) {
  return transfer_all(size, [&](std::size_t done) { return recv(socket, to + done, size - done, 0); });
}

}  // namespace

bool Message::send(int socket) const {
  const std::string framed = of(bytes_.size()).bytes_ + bytes_;
  return transfer_all(framed.size(), [&](std::size_t done) {
    return ::send(socket, framed.data() + done, framed.size() - done, MSG_NOSIGNAL);
  });
}

std::optional<Message> Message::receive(int socket) {
  std::size_t size = 0;
  if (!receive_all(socket, reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  Message message;
  message.bytes_.resize(size);
  if (!receive_all(socket, message.bytes_.data(), size)) return std::nullopt;
  return message;
}

void Message::put(const runtime::BoundPlan& bound) {
  put(bound.tensors.size());
  for (const auto& tensor : bound.tensors) bytes_ += of(tensor.address, tensor.shape, tensor.strides).bytes_;
  put(bound.launches.size());
  for (const auto& launch : bound.launches) bytes_ += of(launch.blocks, launch.parameters).bytes_;
}

void Message::get(runtime::BoundPlan& bound) {
  bound.tensors.resize(take<std::size_t>());
  for (auto& tensor : bound.tensors) tensor = {take<std::uint64_t>(), take<Shape>(), take<Shape>()};
  bound.launches.resize(take<std::size_t>());
  for (auto& launch : bound.launches) launch = {take<std::int64_t>(), take<std::vector<std::uint64_t>>()};
}

void Message::put(const plan::Plan& plan) { put(runtime::plan_to_text(plan)); }

void Message::get(plan::Plan& plan) { plan = runtime::plan_from_text(take<std::string>()); }

Window::Window(int descriptor)
    : data_(static_cast<std::byte*>(mmap(nullptr, window_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0))) {
  if (data_ == MAP_FAILED) runtime::failure("cannot map the memory shared with the tuner's worker");
}

Window::~Window() { munmap(data_, window_bytes); }

}  // namespace tw::tuning
