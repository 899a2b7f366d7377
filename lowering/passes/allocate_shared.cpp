#include "lowering/analysis/accesses.h"
#include "lowering/analysis/views.h"
#include "lowering/passes/passes.h"

namespace tw::lowering {
namespace {

/// What the driver keeps of a multiprocessor's shared memory for each block.
constexpr int reserved_bytes = 1024;
constexpr int threads_per_multiprocessor = 2048;
constexpr int most_blocks = 32;

struct Lifetime {
  tile::AllocOp buffer;
  std::int64_t bytes = 0;
  int alignment = 0;
  int first = std::numeric_limits<int>::max();
  int last = 0;
  std::int64_t offset = 0;
};

SmallVector<Lifetime> lifetimes_in(tile::LaunchOp launch) {
  DenseMap<Operation*, int> begins;
  DenseMap<Operation*, int> ends;
  int clock = 0;
  launch->walk([&](Operation* op, const mlir::WalkStage& stage) {
    if (stage.isBeforeAllRegions()) begins[op] = clock++;
    if (stage.isAfterAllRegions()) ends[op] = clock++;
  });
  SmallVector<Lifetime> lifetimes;
  for (tile::AllocOp buffer : all_of_kind<tile::AllocOp>(launch)) {
    const int depth = buffer.getRing() ? buffer.getRing().getDefiningOp<tile::RingOp>().getDepth() : 1;
    Lifetime life{buffer, std::int64_t{slot_bytes(buffer)} * depth, layout_of(buffer).alignment()};
    for (const MemoryAccess& access : accesses_to(buffer, launch)) {
      // The producer may be at work on a ring at any time. Any other buffer lives through the loops that use it.
      Operation* span = buffer.getRing() ? launch : buffer->getBlock()->findAncestorOpInBlock(*access.op);
      life.first = std::min(life.first, begins[span]);
      life.last = std::max(life.last, ends[span]);
    }
    lifetimes.push_back(life);
  }
  llvm::stable_sort(lifetimes, [](const Lifetime& a, const Lifetime& b) {
    return std::pair(a.alignment, a.bytes) > std::pair(b.alignment, b.bytes);
  });
  return lifetimes;
}

/// Puts each buffer at the lowest free offset from `start`, and returns the end of the last.
std::int64_t place(llvm::MutableArrayRef<Lifetime> lifetimes, std::int64_t start, bool reuse) {
  std::int64_t end = start;
  for (Lifetime& life : lifetimes) {
    const auto clashes = [&](const Lifetime& other) {
      return (!reuse || (life.first <= other.last && other.first <= life.last)) &&
             life.offset < other.offset + other.bytes && other.offset < life.offset + life.bytes;
    };
    life.offset = start;
    for (const Lifetime* other = nullptr; (other = std::find_if(lifetimes.begin(), &life, clashes)) != &life;) {
      life.offset = static_cast<std::int64_t>(llvm::alignTo(other->offset + other->bytes, life.alignment));
    }
    end = std::max(end, life.offset + life.bytes);
  }
  return end;
}

[[noreturn]] void refuse(tile::LaunchOp launch, ArrayRef<Lifetime> lifetimes, std::int64_t bytes, int limit) {
  std::vector<std::string> parts;
  for (Lifetime life : lifetimes) {
    const std::int64_t slots = life.bytes / slot_bytes(life.buffer);
    parts.push_back(concat("'", life.buffer.getName().str(), "' (line ", line_of(life.buffer.getLoc()).line, ") takes ",
                           slots > 1 ? concat(slots, " stages of ") : "", slot_bytes(life.buffer)));
  }
  fail(Error::Kind::Refused, launch.getLoc(),
       concat("this launch needs ", bytes, " bytes of shared memory, and the target has ", limit, ": ", join(parts, ", ")));
}

}  // namespace

void allocate_shared(tile::LaunchOp launch, const PassContext& context) {
  SmallVector<Lifetime> lifetimes = lifetimes_in(launch);
  const SmallVector<tile::RingOp> rings = all_of_kind<tile::RingOp>(launch);
  const SmallVector<tile::StoreOp> stores = all_of_kind<tile::StoreOp>(launch);
  const bool wants_slabs = llvm::any_of(stores, [](tile::StoreOp store) { return store.getBySlabs(); });
  int barrier_bytes = 0;
  for (tile::RingOp ring : rings) barrier_bytes += 2 * 8 * ring.getDepth();

  const int limit = context.target.shared_bytes;
  const int threads = launch.getThreads() + launch.getProducerThreads();
  std::int64_t end = 0;
  // Reused bytes cost barriers and fewer slabs cost waits, so each is given up only for the sake of occupancy.
  for (int blocks = std::min({launch.getOccupancy(), threads_per_multiprocessor / threads, most_blocks}); blocks >= 1; --blocks) {
    for (const auto [reuse, most_slabs] : {std::pair(false, 2), {true, 2}, {true, 1}, {true, 0}}) {
      const int slabs = wants_slabs ? most_slabs : 0;
      end = place(lifetimes, std::int64_t{slabs} * Slabs::bytes * (launch.getThreads() / warp_size), reuse);
      if (end + barrier_bytes > (limit + reserved_bytes) / blocks - reserved_bytes) continue;

      for (Lifetime& life : lifetimes) life.buffer.setOffset(static_cast<int>(life.offset));
      for (tile::RingOp ring : rings) ring.setOffset(static_cast<int>(std::exchange(end, end + 2 * 8 * ring.getDepth())));
      for (tile::StoreOp store : stores) {
        store.setBySlabs(store.getBySlabs() && slabs > 0);
        if (store.getBySlabs()) context.remark(Remark::Kind::Copy, store, "by stmatrix and TMA, a slab of 16 rows at a time");
      }
      launch.setSlabs(slabs);
      launch.setSharedBytes(static_cast<int>(end));
      launch.setOccupancy(blocks);
      return;
    }
  }
  refuse(launch, lifetimes, end + barrier_bytes, limit);
}

}  // namespace tw::lowering
