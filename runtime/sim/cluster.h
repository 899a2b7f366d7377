// The state of one cluster of blocks, and the scheduler that runs its warps. One object serves a whole launch.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/sim/global_memory.h"
#include "runtime/sim/mbarrier.h"
#include "runtime/sim/registers.h"
#include "runtime/sim/shared_memory.h"
#include "runtime/sim/simulator.h"
#include "runtime/sim/wgmma_registers.h"

namespace tw::sim {

/// What stays the same through a launch.
struct Launch {
  const plan::Plan& plan;
  const plan::Launch& planned;
  const runtime::BoundPlan& bound;
  const runtime::BoundLaunch& arguments;
  const Options& options;
  Target target;
  Program program;
  Reporter reporter;
  GlobalMemory& global;
  std::vector<LineTraffic> traffic;  ///< By line, with one more at the front for instructions that have none.
};

struct Warp {
  enum class State : std::uint8_t {
    Ready,
    Polling,    ///< Tries its instruction again each round.
    AtBarrier,  ///< The last warp to arrive wakes it.
    Done,
  };

  int rank;   ///< Of its block in the cluster.
  int index;  ///< In its block.
  int id;     ///< In the cluster.
  Registers registers;
  Knowledge knowledge;
  WgmmaRegisters wgmma;
  State state = State::Ready;
  int next_step = 0;
  std::uint16_t turn = 0;  ///< How many points of a persistent grid it has finished.
  int register_budget = 0;
  std::int64_t group_steps = 0;  ///< How many warpgroup-wide instructions it has run.
  Lanes<std::vector<Time>> bulk_groups;
};

/// `bar.sync` with one id, or the cluster's barrier.
struct Rendezvous {
  int entry = code::none;
  Time generation = 0;
  int threads = 0;
  std::vector<Warp*> waiting;
  Clock gathered;
};

/// A warpgroup-wide instruction that some of the four warps have yet to match.
struct GroupStep {
  Party first;
  const code::Instruction* instruction;
  std::array<std::uint64_t, 2> descriptors;
  int warps = 0;
};

struct Warpgroup {
  std::deque<GroupStep> open;
  std::int64_t closed = 0;
};

/// Work on a block's shared memory that must be over before the block ends.
struct Obligation {
  Party party;
  Time time;
};

struct Block {
  SharedMemory shared;
  std::map<std::uint32_t, Mbarrier> mbarriers;  ///< By address.
  std::map<int, Rendezvous> barriers;
  std::vector<Warpgroup> warpgroups;
  std::map<int, Obligation> obligations;  ///< The latest on each clock entry.
  int spare_registers = 0;                ///< Given up by setmaxnreg, summed over warps.
  std::int64_t steps = 0;
};

class Cluster {
 public:
  explicit Cluster(Launch& launch);

  /// Runs the cluster that starts at this block to its end, and returns the steps that it took.
  std::int64_t run(int first);

  [[nodiscard]] Party party_of(const Warp& warp, int line, LaneMask lanes = all_lanes) const {
    return {first_block + warp.rank, line, lanes, static_cast<std::uint8_t>(warp.index), Action::Run, warp.turn};
  }
  int new_barrier_entry() { return entries.barrier(barriers_used_++); }

  Launch& launch;
  Entries entries;
  std::vector<Block> blocks;
  std::vector<Warp> warps;
  Rendezvous cluster_barrier;
  int first_block = 0;

 private:
  void reset();
  /// Runs a warp until it must wait. Returns whether it got anywhere.
  bool advance(Warp& warp);
  void require_finished(int rank);
  [[noreturn]] void fail_deadlock();

  int barriers_used_ = 0;
};

}  // namespace tw::sim
