#include "runtime/support/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace tw::runtime {

int core_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::int64_t first_failed = count;
  std::exception_ptr thrown;
  const auto take_work = [&] {
    for (std::int64_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        if (index > first_failed) return;
        first_failed = index;
        thrown = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> others(std::clamp<std::int64_t>(count, 1, core_count()) - 1);
    for (std::jthread& other : others) other = std::jthread(take_work);
    take_work();
  }
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace tw::runtime
