// What the tuner and its worker process say to each other.
//
// The worker is a GPU and no more: it knows nothing of kernels or spaces, so all that is lost when a candidate
// hangs or faults is device memory. Requests travel over a socket, and tensors through a window of shared memory.
// Both ends are the same library, so values travel as they lie in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/call/bound_plan.h"

namespace tw::tuning {

inline constexpr int worker_socket = 3;  ///< File descriptors in the worker.
inline constexpr int worker_window = 4;
inline constexpr std::size_t window_bytes = 16 << 20;

/// A reply starts with a bool, and where that is false holds an error's kind and message.
enum class Verb : std::uint8_t {
  Open,         ///< `DeviceOptions` -> model, multiprocessors, target, L2 bytes
  Load,         ///< plan, PTX or cubin -> program
  Allocate,     ///< bytes -> address
  Upload,       ///< address, bytes
  Download,     ///< address, bytes
  Synchronize,  ///< nothing
  Time,         ///< program, bound plans, `TimingMethod` -> microseconds a call, for each sample
  // The rest get no reply. An error in one answers the next request that does.
  Unload,  ///< program
  Free,    ///< address
  Fill,    ///< address, bytes, value
  Copy,    ///< address, bytes, source
  Launch,  ///< program, bound plan
};

struct TimingMethod {
  int calls = 1;  ///< In one sample, back to back, cycling through the bound plans.
  int samples = 1;
  /// Whether those calls touch enough memory to push one another out of L2. Each sample then follows an untimed
  /// one; otherwise it follows a write that empties L2. Either way the GPU is busy while the host queues it.
  bool overflows_cache = false;
};

/// Values that are read in the order in which they were written.
class Message {
 public:
  template <class... Values> static Message of(const Values&... values) {
    Message message;
    (message.put(values), ...);
    return message;
  }
  template <class Value> Value take() {
    Value value{};
    get(value);
    return value;
  }

  /// False where the other end has gone.
  [[nodiscard]] bool send(int socket) const;
  /// Empty where the other end has gone.
  static std::optional<Message> receive(int socket);

 private:
  template <class Value> void put(const Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      put(value.size());
      for (const auto& item : value) put(item);
    }
  }
  template <class Value> void get(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      position_ += bytes_.copy(reinterpret_cast<char*>(&value), sizeof value, position_);
    } else {
      value.resize(take<std::size_t>());
      for (auto& item : value) get(item);
    }
  }
  void put(const runtime::BoundPlan& bound);
  void get(runtime::BoundPlan& bound);
  void put(const plan::Plan& plan);
  void get(plan::Plan& plan);

  std::string bytes_;
  std::size_t position_ = 0;
};

/// Maps the window for as long as it lives.
class Window {
 public:
  explicit Window(int descriptor);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  [[nodiscard]] std::span<std::byte> first(std::size_t bytes) const { return {data_, bytes}; }

 private:
  std::byte* data_;
};

/// The worker's `main`.
int serve_tuner();

}  // namespace tw::tuning
