#include "runtime/tools/tune/task_pool.h"

#include <sys/resource.h>
#include <unistd.h>

namespace tw::tuning {

TaskPool::TaskPool(int threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { serve(); });
}

TaskPool::~TaskPool() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
}

void TaskPool::submit(int rank, std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(rank, std::move(task));
  changed_.notify_one();
}

void TaskPool::serve() {
  // On Linux this is one thread's priority, which the assemblers that it starts inherit.
  const auto thread = static_cast<id_t>(gettid());
  setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + 5);
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closing_ || !waiting_.empty(); });
    if (closing_) return;
    const auto task = waiting_.extract(waiting_.begin());
    lock.unlock();
    task.mapped()();
  }
}

}  // namespace tw::tuning
