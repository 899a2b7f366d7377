// Starts the worker, talks to it, and kills it.
#pragma once

#include <sys/types.h>

#include <optional>

#include "runtime/tools/tune/worker/protocol.h"

namespace tw::tuning {

/// A new program and not a fork, so it works whether or not this process has used CUDA.
class WorkerProcess {
 public:
  WorkerProcess();
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { stop(); }

  [[nodiscard]] bool alive() const { return process_ != 0; }
  [[nodiscard]] const Window& window() const { return window_.value(); }

  /// For a request that gets no reply. Never throws: the next `ask` finds out what went wrong.
  void tell(const Message& request) const;
  /// Throws the worker's error. Unless `harmless`, that may have spoilt its CUDA context, so it is killed, as it is
  /// where no reply comes in time.
  Message ask(const Message& request, double seconds, bool harmless = false);

 private:
  /// Returns the status that `waitpid` gives.
  int stop();

  pid_t process_ = 0;
  int socket_ = -1;
  std::optional<Window> window_;
};

}  // namespace tw::tuning
