// Background threads that work ahead of the GPU, at a priority that leaves the measuring process its core.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace tw::tuning {

class TaskPool {
 public:
  explicit TaskPool(int threads);
  TaskPool(const TaskPool&) = delete;
  TaskPool& operator=(const TaskPool&) = delete;
  /// Waits for the tasks that have started, and drops the rest.
  ~TaskPool();

  /// Tasks start in the order of `rank`, and then in the order given. They must not throw.
  void submit(int rank, std::function<void()> task);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<int, std::function<void()>> waiting_;
  bool closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace tw::tuning
