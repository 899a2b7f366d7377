#include "operators/common/exact/parallel.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace kernels::exact {

void parallel_for(std::int64_t count, std::int64_t cost, const std::function<void(std::int64_t)>& body) {
  constexpr std::int64_t batch_cost = 1 << 21;
  thread_local bool is_worker = false;
  const std::int64_t batch = batch_cost / std::max<std::int64_t>(cost, 1) + 1;
  const std::int64_t threads = std::min<std::int64_t>(count / batch, std::thread::hardware_concurrency());
  if (threads < 2 || is_worker) {
    for (std::int64_t i = 0; i < count; ++i) body(i);
    return;
  }
  std::atomic<std::int64_t> next = 0;
  std::vector<std::jthread> workers(threads);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      is_worker = true;
      for (std::int64_t first = next.fetch_add(batch); first < count; first = next.fetch_add(batch)) {
        for (std::int64_t i = first; i < std::min(first + batch, count); ++i) body(i);
      }
    });
  }
}

}  // namespace kernels::exact
