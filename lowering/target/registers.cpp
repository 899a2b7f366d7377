#include "lowering/target/registers.h"

namespace tw::lowering {

int starting_registers(tile::LaunchOp launch) {
  constexpr int register_file = 65536;
  return register_file / (launch.getThreads() + launch.getProducerThreads()) / launch.getOccupancy() / 8 * 8;
}

std::optional<RegisterSplit> split_registers(tile::LaunchOp launch) {
  constexpr int most = 232;
  const int producers = launch.getProducerThreads();
  const int threads = launch.getThreads() + producers;
  const int each = starting_registers(launch);
  if (producers != 4 * warp_size || each >= most || each < 56) return std::nullopt;
  const auto left_by = [&](int kept) {
    return std::min(most, (each * threads - kept * producers) / launch.getThreads() / 8 * 8);
  };
  const int kept = left_by(32) > left_by(40) && left_by(40) < 200 ? 32 : 40;
  return left_by(kept) > each ? std::optional(RegisterSplit{kept, left_by(kept)}) : std::nullopt;
}

}  // namespace tw::lowering
