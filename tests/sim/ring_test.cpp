// A Hopper pipeline written by hand: TMA feeds wgmma through a ring of mbarriers, and TMA stores each product.
#include <doctest/doctest.h>

#include <map>

#include "tests/sim/assembler.h"

namespace tw::testing {
namespace {

using code::SignalKind;

enum class Flaw : std::uint8_t {
  None,
  NoInitFence,
  NoInitBarrier,
  NoEmptyWait,
  NoFullWait,
  TooFewBytes,
  TooManyBytes,
  TooFewArrivals,
  OtherLaneArrives,
  ParityStuck,
  NoWgmmaFence,
  NoWgmmaWait,
  EarlyRelease,
  NoBulkWait,
  NoSyncAfterBulkWait,
  NoProxyFence,
  NoSyncBeforeStore,
  NoFinalBulkWait,
};

constexpr int trips = 5;
constexpr int stages = 2;
constexpr int tile_bytes = 64 * 64 * 2;
constexpr int slab_bytes = 16 * 8 * 4;

/// For each 64x64 tile t of x: y = t[:, :16] t[:8, :16]^T.
class Ring {
 public:
  explicit Ring(Flaw flaw) : flaw_(flaw) {
    for (int i = 0; i < a.storage[x].size(); ++i) a.storage[x].set(i, i * 7 % 11 - 5);
    a.only_if(a.thread() < stages, [&] {
      a.emit(code::MbarrierInit{full(a.thread()), 1});
      a.emit(code::MbarrierInit{empty(a.thread()), flaw == Flaw::TooFewArrivals ? 2 : 4});
    });
    signal_unless(Flaw::NoInitFence, SignalKind::MbarrierInitFence);
    if (flaw != Flaw::NoInitBarrier) a.sync();
    a.branch(
        a.warp() < 4, [&] { a.loop(trips, [&](Value trip) { consume(trip); }); },
        [&] { a.loop(trips, [&](Value trip) { produce(trip); }); });
    if (flaw != Flaw::NoFinalBulkWait) a.emit(code::BulkWait{0});
  }

  Assembler a{160};
  int x = a.tensor("x", Access::In, DType::BF16, {trips * 64L, 64});
  int y = a.tensor("y", Access::Out, DType::F32, {trips * 64L, 8});

 private:
  code::Address full(Value trip) { return a.shared(barriers_, trip % stages * 8).address; }
  code::Address empty(Value trip) { return a.shared(barriers_, trip % stages * 8 + stages * 8).address; }

  void signal_unless(Flaw flaw, SignalKind kind) {
    if (flaw != flaw_) a.signal(kind);
  }

  void produce(Value trip) {
    if (flaw_ != Flaw::NoEmptyWait) a.emit(code::MbarrierWait{empty(trip), a.reg((trip / stages + 1) % 2)});
    const int error = flaw_ == Flaw::TooFewBytes ? -16 : flaw_ == Flaw::TooManyBytes ? 16 : 0;
    a.only_if(a.lane() == 0, [&] {
      a.emit(code::MbarrierExpect{full(trip), tile_bytes + error});
      const code::Address slot = a.shared(ring_, trip % stages * tile_bytes).address;
      a.emit(code::TensorLoad{x_map_, {a.reg(0), a.reg(trip * 64)}, slot, full(trip)}, ring_);
    });
    a.only_if(a.lane() == (flaw_ == Flaw::OtherLaneArrives ? 1 : 0), [&] { a.emit(code::MbarrierArrive{full(trip)}); });
  }

  void consume(Value trip) {
    const Value parity = flaw_ == Flaw::ParityStuck ? 0 : trip / stages % 2;
    if (flaw_ != Flaw::NoFullWait) a.emit(code::MbarrierWait{full(trip), a.reg(parity)});
    const code::Reg tile = a.descriptor(ring_, trip % stages * tile_bytes, 16, 1024, 128);
    const auto release = [&] { a.only_if(a.lane() == 0, [&] { a.emit(code::MbarrierArrive{empty(trip)}); }); };
    signal_unless(Flaw::NoWgmmaFence, SignalKind::WgmmaFence);
    const code::Regs d = a.wgmma({.a = {tile}, .b = tile}, 8);
    a.signal(SignalKind::WgmmaCommit);
    if (flaw_ == Flaw::EarlyRelease) release();
    if (flaw_ != Flaw::NoWgmmaWait) a.emit(code::WgmmaWait{0});
    if (flaw_ != Flaw::EarlyRelease) release();

    if (flaw_ != Flaw::NoBulkWait) a.emit(code::BulkWait{0});
    signal_unless(Flaw::NoSyncAfterBulkWait, SignalKind::WarpSync);
    const Value slab = a.warp() * slab_bytes;
    a.store(a.shared(slabs_, slab + a.lane() * 8), {d[0], d[1]});
    a.store(a.shared(slabs_, slab + a.lane() * 8 + slab_bytes / 2), {d[2], d[3]});
    signal_unless(Flaw::NoProxyFence, SignalKind::ProxyFence);
    signal_unless(Flaw::NoSyncBeforeStore, SignalKind::WarpSync);
    a.only_if(a.lane() == 0, [&] {
      const code::Regs corner{a.reg(0), a.reg(trip * 64 + a.warp() * 16)};
      a.emit(code::TensorStore{y_map_, corner, a.shared(slabs_, slab).address}, slabs_);
      a.signal(SignalKind::BulkCommit);
    });
  }

  Flaw flaw_;
  int x_map_ = a.tensor_map(x, {64, 64}, 128);
  int y_map_ = a.tensor_map(y, {8, 16}, 0);
  int ring_ = a.buffer("ring", 0, stages* tile_bytes);
  int slabs_ = a.buffer("slabs", stages* tile_bytes, 4 * slab_bytes);
  int barriers_ = a.buffer("barriers", stages* tile_bytes + 4 * slab_bytes, 2 * stages * 8);
};

TEST_CASE("a ring from TMA to wgmma gives the product") {
  Ring ring(Flaw::None);
  REQUIRE(ring.a.fault() == "");
  const HostTensor& x = ring.a.storage[ring.x];
  int wrong = 0;
  for (int row = 0; row < trips * 64; ++row) {
    for (int column = 0; column < 8; ++column) {
      double sum = 0;
      for (int k = 0; k < 16; ++k) sum += x(row, k) * x(row / 64 * 64 + column, k);
      wrong += ring.a.storage[ring.y](row, column) != sum ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("each flaw in a ring is reported as what it is") {
  const std::map<Flaw, const char*> reports{
      {Flaw::NoInitFence, "no fence.mbarrier_init"},
      {Flaw::NoInitBarrier, "race on the mbarrier"},
      {Flaw::NoEmptyWait, "wrong mbarrier phase"},
      {Flaw::NoFullWait, "race on byte 0 of shared buffer `ring`: the wgmma"},
      {Flaw::TooFewBytes, "8192 of 8176 expected bytes"},
      {Flaw::TooManyBytes, "wrong mbarrier byte count"},
      {Flaw::TooFewArrivals, "wrong mbarrier phase"},
      {Flaw::OtherLaneArrives, "can get all its arrivals before thread 128"},
      {Flaw::ParityStuck, "wrong mbarrier phase"},
      {Flaw::NoWgmmaFence, "missing wgmma fence"},
      {Flaw::NoWgmmaWait, "accumulator touched before its wait"},
      {Flaw::EarlyRelease, "race on byte 0 of shared buffer `ring`: the TMA load"},
      {Flaw::NoBulkWait, "follows the TMA store"},
      {Flaw::NoSyncAfterBulkWait, "the store by thread 1 of block 0"},
      {Flaw::NoProxyFence, "missing proxy fence"},
      {Flaw::NoSyncBeforeStore, "race on byte 0 of shared buffer `slabs`: the TMA store"},
      {Flaw::NoFinalBulkWait, "early exit"},
  };
  for (const auto& [flaw, words] : reports) {
    CHECK(doctest::String(Ring(flaw).a.fault().c_str()) == doctest::Contains(words));
  }
}

}  // namespace
}  // namespace tw::testing
