#include "runtime/sim/cluster.h"

#include <algorithm>

#include "dsl/base/text.h"
#include "runtime/sim/execute.h"

namespace tw::sim {
namespace {

/// What ptxas gives each thread of a kernel that uses setmaxnreg.
int initial_registers(const Launch& launch) {
  constexpr int register_file = 65536;
  const int threads = launch.planned.threads * std::max(1, launch.program.function->blocks_per_multiprocessor);
  return std::min(register_file / threads / 8 * 8, 256);
}

/// Runs a step of a loop or branch, and returns whether it jumps.
bool jumps(const Execution& run, const Step& step) {
  const auto value = [&](int use, const char* what) {
    return static_cast<std::int32_t>(run.uniform(run.words(step.uses[use]), what));
  };
  switch (step.kind) {
    case Step::Kind::LoopTest:
      return value(0, "a loop's index") >= value(1, "a loop's end") || value(2, "a loop's step") == 0;
    case Step::Kind::LoopNext: {
      const std::int64_t next = std::int64_t{value(0, "a loop's index")} + run.words(step.uses[1])[0];
      run.words(step.uses[0]).fill(static_cast<std::uint32_t>(std::min<std::int64_t>(next, INT32_MAX)));
      if (std::get<code::For>(step.instruction->what).over_grid) ++run.warp.turn;
      return true;
    }
    case Step::Kind::Branch: return value(0, "a branch's condition") == 0;
    case Step::Kind::Move:
      run.warp.registers.move(step.uses, step.results);
      run.warp.wgmma.move(step);
      return false;
    case Step::Kind::Jump: return true;
    case Step::Kind::Execute: break;
  }
  return false;
}

}  // namespace

Cluster::Cluster(Launch& launch)
    : launch(launch),
      entries{launch.planned.cluster * launch.planned.threads / warp_size, launch.planned.threads / warp_size} {
  const Program& program = launch.program;
  for (int rank = 0; rank < launch.planned.cluster; ++rank) {
    blocks.push_back({SharedMemory(*program.function, launch.planned.shared_bytes)});
    for (int index = 0; index < launch.planned.threads / warp_size; ++index) {
      const int id = static_cast<int>(warps.size());
      warps.push_back({rank, index, id, Registers(program), Knowledge(entries, id), WgmmaRegisters(program)});
    }
  }
}

void Cluster::reset() {
  barriers_used_ = 0;
  cluster_barrier = {};
  for (Block& block : blocks) {
    block.shared.reset();
    block.mbarriers.clear();
    block.barriers.clear();
    block.warpgroups.assign((launch.planned.threads / warp_size + warps_per_group - 1) / warps_per_group, {});
    block.obligations.clear();
    block.spare_registers = 0;
    block.steps = 0;
  }
  for (Warp& warp : warps) {
    warp.knowledge.reset();
    warp.wgmma.reset();
    warp.state = Warp::State::Ready;
    warp.next_step = 0;
    warp.turn = 0;
    warp.register_budget = initial_registers(launch);
    warp.group_steps = 0;
    for (std::vector<Time>& groups : warp.bulk_groups) groups.clear();
  }
}

std::int64_t Cluster::run(int first) {
  first_block = first;
  reset();
  launch.global.begin_cluster();
  for (bool moving = true; moving;) {
    moving = false;
    for (Warp& warp : warps) {
      if (warp.state == Warp::State::Ready || warp.state == Warp::State::Polling) moving |= advance(warp);
    }
  }
  if (std::ranges::any_of(warps, [](const Warp& warp) { return warp.state != Warp::State::Done; })) fail_deadlock();
  std::int64_t steps = 0;
  for (int rank = 0; rank < std::ssize(blocks); ++rank) {
    require_finished(rank);
    steps += blocks[rank].steps;
  }
  return steps;
}

bool Cluster::advance(Warp& warp) {
  const std::vector<Step>& steps = launch.program.steps;
  Block& block = blocks[warp.rank];
  warp.state = Warp::State::Ready;
  for (bool moved = false; warp.state == Warp::State::Ready; moved = true) {
    if (warp.next_step == std::ssize(steps)) {
      warp.state = Warp::State::Done;
      break;
    }
    const Step& step = steps[warp.next_step];
    const Execution run(*this, warp, *step.instruction);
    if (step.kind == Step::Kind::Execute) {
      if (!std::holds_alternative<code::Wgmma>(step.instruction->what)) warp.wgmma.touch(step, run.party(all_lanes));
      execute(run);
      if (warp.state == Warp::State::Polling) return moved;
      ++warp.next_step;
    } else {
      if (step.kind != Step::Kind::Move) warp.wgmma.touch(step, run.party(all_lanes));
      warp.next_step = jumps(run, step) ? step.target : warp.next_step + 1;
    }
    if (++block.steps > launch.options.step_limit) {
      run.fail("step limit", concat("is still running after its block's ", launch.options.step_limit,
                                    " steps; the kernel may never end"));
    }
  }
  return true;
}

void Cluster::require_finished(int rank) {
  const Block& block = blocks[rank];
  const Reporter& reporter = launch.reporter;
  for (const Warpgroup& group : block.warpgroups) {
    if (group.open.empty()) continue;
    const GroupStep& step = group.open.front();
    reporter.fail(step.first.line, concat("divergence in a warpgroup: ", reporter.describe(step.first),
                                          " runs an instruction that only ", step.warps, " of the 4 warps reach"));
  }
  if (block.obligations.empty()) return;
  Clock at_exit;
  for (Warp& warp : warps) {
    if (warp.rank == rank) warp.knowledge.release(all_lanes, at_exit);
  }
  for (const auto& [entry, work] : block.obligations) {
    if (at_exit.at(entry) >= work.time) continue;
    reporter.fail(work.party.line, concat("early exit: block ", first_block + rank, " can end while ",
                                          reporter.describe(work.party), " still uses its shared memory"));
  }
}

void Cluster::fail_deadlock() {
  std::string kind = "deadlock";
  std::string waits;
  const code::Instruction* first = nullptr;
  const code::Instruction* previous = nullptr;
  int ended = 0;
  for (Warp& warp : warps) {
    if (warp.state == Warp::State::Done) {
      ++ended;
      continue;
    }
    const int at = warp.next_step - (warp.state == Warp::State::AtBarrier ? 1 : 0);
    const Execution run(*this, warp, *launch.program.steps[at].instruction);
    // One warp speaks for its neighbours at the same instruction.
    if (&run.instruction == previous && warp.index > 0) continue;
    previous = &run.instruction;
    if (first == nullptr) first = previous;
    waits += concat("\n  ", launch.reporter.describe(run.party(all_lanes)), " waits ");
    if (const auto* wait = std::get_if<code::MbarrierWait>(&run.instruction.what)) {
      const Mbarrier& barrier =
          run.mbarrier(run.shared_address(wait->barrier, std::countr_zero(run.active)), warp.rank, run.active);
      if (barrier.has_wrong_byte_count()) kind = "deadlock from a wrong mbarrier byte count";
      waits += concat("on ", barrier.describe());
    } else if (warp.state == Warp::State::Polling) {
      waits += "for registers that no other warp gives up";
    } else {
      const auto* named = std::get_if<code::Barrier>(&run.instruction.what);
      const Rendezvous& barrier = named != nullptr ? run.block.barriers[named->id] : cluster_barrier;
      waits += concat("at a barrier that only ", barrier.waiting.size() * warp_size, " of its ", barrier.threads,
                      " threads reach");
    }
  }
  launch.reporter.fail(first != nullptr ? first->line : code::none,
                       concat(kind, ", with ", ended, " of ", warps.size(), " warps ended:", waits));
}

}  // namespace tw::sim
