// The rings' mbarriers: `depth` that say a slot is full, then `depth` that say it is empty.
#include "lowering/to_threads/role.h"

namespace tw::lowering {
namespace {

using enum AluOp;
using code::SignalKind;

int empty_offset(tile::RingOp ring) { return ring.getOffset() + code::mbarrier_bytes * ring.getDepth(); }

}  // namespace

void initialize_rings(KernelState& kernel, Natural thread) {
  tile::LaunchOp launch = kernel.launch;
  Emitter& e = kernel.e;
  if (launch.getProducerThreads() == 0) return;
  for (tile::RingOp ring : launch.getMain().getOps<tile::RingOp>()) {
    const int blocks = ring.getMulticast() ? launch.getCluster() : 1;
    const auto arrivals = [&](int threads) { return ring.getByLanes() ? threads : threads / warp_size * blocks; };
    const int fillers =
        (ring.getByAsyncCopy() ? launch.getLoaders() : 0) + (ring.getByArrival() ? arrivals(launch.getLoaders()) : 0);
    const int users = arrivals(launch.getThreads());
    for (int first = 0; first < ring.getDepth(); first += warp_size) {
      const Natural slot = thread + first;
      const Value mine = thread.below(std::min(ring.getDepth() - first, warp_size));
      e.make<thread::MbarrierInitOp>(mine, kernel.shared_base + slot * code::mbarrier_bytes, ring.getOffset(), fillers);
      e.make<thread::MbarrierInitOp>(mine, kernel.shared_base + slot * code::mbarrier_bytes, empty_offset(ring), users);
    }
  }
  const auto feeds_by_tma = [](tile::CopyOp copy) { return copy.getTma() && ring_filled_by(copy); };
  if (llvm::any_of(all_of_kind<tile::CopyOp>(launch), feeds_by_tma)) e.signal(SignalKind::MbarrierInitFence);
  if (launch.getCluster() > 1) {
    e.signal(SignalKind::ClusterSync);
  } else {
    e.make<thread::BarrierOp>(0, launch.getThreads() + launch.getProducerThreads());
  }
}

/// The first wait wraps around to slot 0. A new mbarrier counts as having completed parity 1, which lets the
/// producer through.
void Role::lower(tile::RingOp ring) { slots_[ring] = {e.i32(ring.getDepth() - 1), e.i32(is_producer_ ? 0 : 1)}; }

Address Role::full_barrier(tile::RingOp ring) {
  return {kernel.shared_base + Natural{&e, slots_.at(ring).index} * code::mbarrier_bytes, ring.getOffset()};
}

void Role::lower(tile::RingWaitOp wait) {
  auto ring = wait.getRing().getDefiningOp<tile::RingOp>();
  Slot& slot = slots_[ring];
  const Natural next = Natural{&e, slot.index} + 1;
  const Value wraps = next.is(ring.getDepth());
  slot = {e.alu(Select, {wraps, e.i32(0), next}),
          e.alu(Select, {wraps, e.alu(Xor, {slot.phase, e.i32(1)}), slot.phase})};
  e.make<thread::MbarrierWaitOp>(full_barrier(ring).base, slot.phase,
                                 is_producer_ ? empty_offset(ring) : ring.getOffset());
}

void Role::lower(tile::RingCommitOp commit) {
  auto ring = commit.getRing().getDefiningOp<tile::RingOp>();
  const Address full = full_barrier(ring);
  if (ring.getByAsyncCopy()) e.make<thread::AsyncCopyArriveOp>(full.base, full.offset);
  if (ring.getByArrival()) {
    if (!ring.getByLanes()) e.signal(SignalKind::WarpSync);
    arrive(ring, full, e.truth(true));
  }
}

void Role::lower(tile::RingReleaseOp release) {
  auto ring = release.getRing().getDefiningOp<tile::RingOp>();
  Natural slot{&e, slots_.at(ring).index};
  if (release.getPrevious()) slot = Natural{&e, e.alu(Select, {slot.is(0), e.i32(ring.getDepth()), slot})} + -1;
  if (release.getLanesMeet() && !ring.getByLanes()) e.signal(SignalKind::WarpSync);
  arrive(ring, {kernel.shared_base + slot * code::mbarrier_bytes, empty_offset(ring)},
         release.getCondition() ? scalar(release.getCondition()) : e.truth(true));
}

/// Where a cluster shares the ring, a lane tells each block, so that none can get a lap ahead.
void Role::arrive(tile::RingOp ring, Address barrier, Value predicate) {
  const Natural lane = thread % warp_size;
  const Value arrives = ring.getByLanes()
                            ? predicate
                            : e.both(predicate, lane.below(ring.getMulticast() ? kernel.launch.getCluster() : 1));
  e.make<thread::MbarrierArriveOp>(arrives, barrier.base, ring.getMulticast() ? lane.value : Value(), barrier.offset);
}

}  // namespace tw::lowering
