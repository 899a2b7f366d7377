// A kernel's frame: its grid, its prologue, and the branch at which the two roles part.
#include "lowering/target/registers.h"
#include "lowering/to_threads/role.h"

namespace tw::lowering {
namespace {

using code::SignalKind;
using code::SpecialKind;

/// The most registers that a fragment may take before the compiler gives up, rather than unroll without end.
constexpr int largest_fragment = 2048;

Value block_count(tile::LaunchOp launch) {
  TileBuilder b(launch);
  const Value cluster = b.integer(launch.getCluster());
  Value clusters = launch.getGrid()[0];
  if (launch.getPersistent() != 0) {
    const Value processors = b.make<tile::ArgumentOp>(b.getI32Type(), ir::Argument::Kind::Multiprocessors, "");
    const Value resident = b.compute(ScalarOp::Mul, {processors, b.integer(launch.getOccupancy())});
    const Value room = b.compute(ScalarOp::Max, {b.compute(ScalarOp::Div, {resident, cluster}), b.integer(1)});
    clusters = b.compute(ScalarOp::Min, {clusters, room});
  }
  return b.compute(ScalarOp::Mul, {clusters, cluster});
}

void refuse_huge_fragments(tile::LaunchOp launch) {
  launch.walk([](Operation* op) {
    for (const Value result : op->getResults()) {
      if (!is_fragment(result) || layout_of(result).registers() <= largest_fragment) continue;
      fail(Error::Kind::Refused, op->getLoc(),
           concat("a fragment of ", shape_of(result)[0], "x", shape_of(result)[1], " needs ",
                  layout_of(result).registers(),
                  " registers in each thread, which has 255: use a smaller tile or more threads"));
    }
  });
}

void erase_unused(Block& block) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(block))) {
    for (mlir::Region& region : op.getRegions()) llvm::for_each(region, erase_unused);
    if (op.use_empty() && isa<thread::AluOp, thread::ConstantOp, thread::SpecialOp, thread::ParameterOp, thread::LoadOp,
                              thread::LoadMatrixOp, thread::ShuffleOp>(op)) {
      op.erase();
    }
  }
}

}  // namespace

void lower_to_threads(tile::LaunchOp launch, const PassContext& context) {
  refuse_huge_fragments(launch);
  const int threads = launch.getThreads();
  auto op = TileBuilder(launch).make<thread::KernelOp>(block_count(launch), launch.getName(),
                                                       threads + launch.getProducerThreads(), launch.getSharedBytes(),
                                                       launch.getCluster(), launch.getOccupancy(), context.is_hopper());
  op.getRegion().emplaceBlock();
  KernelState kernel{launch, context, Emitter(op)};
  Emitter& e = kernel.e;
  const Natural thread{&e, e.make<thread::SpecialOp>(e.getI32Type(), SpecialKind::ThreadIndex)};
  kernel.shared_base = {&e, e.make<thread::SpecialOp>(e.getI32Type(), SpecialKind::SharedBase)};
  kernel.warp = {&e, e.make<thread::ShuffleOp>(e.getI32Type(), code::ShuffleMode::Index, thread / warp_size, e.i32(0))};
  initialize_rings(kernel, thread);
  if (context.is_hopper()) {
    e.signal(SignalKind::WaitForPrevious);
    e.signal(SignalKind::LaunchNext);
  }

  const std::optional<RegisterSplit> split = context.is_hopper() ? split_registers(launch) : std::nullopt;
  // No block may end while its neighbours can still write to its shared memory.
  const auto leave = [&] {
    if (launch.getCluster() > 1) e.signal(SignalKind::ClusterSync);
  };
  const auto compute = [&] {
    if (split) e.make<thread::SetRegistersOp>(split->others, true);
    Role(kernel, thread, threads, false).lower(launch.getMain().front());
    leave();
  };
  const auto produce = [&] {
    if (split) e.make<thread::SetRegistersOp>(split->producer, false);
    const int loaders = launch.getLoaders();
    e.branch(
        loaders == launch.getProducerThreads() ? e.truth(true) : kernel.warp.below((threads + loaders) / warp_size),
        [&] { Role(kernel, thread + -threads, loaders, true).lower(launch.getProducer().front()); });
    leave();
  };
  e.branch(launch.getProducerThreads() == 0 ? e.truth(true) : kernel.warp.below(threads / warp_size), compute, produce);
  erase_unused(*op.getBody());
  launch.erase();
}

}  // namespace tw::lowering
