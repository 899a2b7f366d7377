// Streams, events and graphs that release themselves. Create and use them inside a `ContextScope`.
#pragma once

#include <functional>
#include <memory>

#include "runtime/devices/gpu/api.h"

namespace tw::driver {

using Owned = std::unique_ptr<void, Result (*)(Handle)>;

/// It orders itself with the default stream, on which devices copy and fill.
class Stream {
 public:
  Stream();
  [[nodiscard]] Handle handle() const { return handle_.get(); }

 private:
  Owned handle_;
};

class Event {
 public:
  Event();
  void record(const Stream& stream) const;
  /// Waits for this event.
  [[nodiscard]] double microseconds_since(const Event& start) const;

 private:
  Owned handle_;
};

class Graph {
 public:
  /// Captures what `queue_work` puts on `stream`.
  Graph(const Stream& stream, const std::function<void()>& queue_work);
  void launch(const Stream& stream) const;

 private:
  Owned handle_;
};

}  // namespace tw::driver
