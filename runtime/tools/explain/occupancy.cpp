#include "runtime/tools/explain/occupancy.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "dsl/base/targets.h"

namespace tw::explain {
namespace {

constexpr int most_warps = 64, most_blocks = 32;
constexpr int partitions = 4, partition_registers = 16384;
constexpr int reserved_shared_bytes = 1024;

int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace

Occupancy occupancy(const plan::Launch& launch, Arch arch, std::optional<int> registers) {
  const int warps = launch.threads / 32;
  const int shared_bytes = info_of(arch).multiprocessor_shared_bytes;
  std::vector<std::pair<int, std::string>> limits = {
      {most_warps / warps, "threads"},
      {most_blocks, "the number of blocks"},
      {shared_bytes / round_up(launch.shared_bytes + reserved_shared_bytes, 128), "shared memory"}};
  if (registers) {
    const int warp_registers = 32 * round_up(std::max(*registers, 1), 8);
    limits.emplace_back(partition_registers / warp_registers * partitions / warps, "registers");
  }
  const auto [blocks, limit] = std::ranges::min(limits, {}, [](const auto& candidate) { return candidate.first; });
  return {blocks, limit, static_cast<double>(blocks) * warps / most_warps};
}

}  // namespace tw::explain
