// Lowers one region of a launch, which either the computing threads or the producer's run. The member functions are
// spread over this folder's files by subject.
#pragma once

#include "lowering/analysis/views.h"
#include "lowering/passes/passes.h"
#include "lowering/to_threads/elements.h"

namespace tw::lowering {

/// What both roles of a launch share.
struct KernelState {
  tile::LaunchOp launch;
  const PassContext& context;
  Emitter e;
  Facts facts;
  Natural shared_base;
  Natural warp;  ///< In a form that ptxas knows to be the same in all lanes.
  llvm::MapVector<std::tuple<llvm::StringRef, mlir::Location, int, int>, int> buffers;

  /// The index of the `thread.buffer` for this range, which is declared at its first use.
  int buffer_index(llvm::StringRef name, mlir::Location location, int offset, int bytes);
};

struct Address {
  Value base;
  int offset = 0;
};

class Role {
 public:
  Role(KernelState& kernel, Natural thread, int threads, bool is_producer);

  // role.cpp
  void lower(Block& block);
  Value scalar(Value value);
  Natural natural(Value value) { return {&e, scalar(value)}; }
  Natural number(int value) { return {&e, e.i32(value)}; }
  /// Whether this thread's element `index` lies in the tile, looking only at `axes`.
  Value inside(const Distribution& layout, Point shape, int index, std::array<bool, 2> axes = {true, true});
  Value is_owner(const Distribution& layout);
  /// Where the buffer's current slot starts.
  Natural base_of(tile::AllocOp buffer);
  int index_of(tile::AllocOp buffer);

  KernelState& kernel;
  Emitter& e;
  const Natural thread;  ///< Counted from the role's first.
  const int threads;

 private:
  struct Slot {
    Value index;
    Value phase;
  };

  // role.cpp
  void lower(Operation* op);
  void lower(scf::ForOp loop);
  void lower(scf::IfOp branch);
  Values registers(Value value);
  Values flatten(ValueRange values, ArrayRef<Value> rings);
  void unflatten(ValueRange values, ArrayRef<Value> rings, ValueRange flat);

  // pointwise.cpp
  Value compute(tile::ComputeOp op);
  void lower(tile::MapOp map);
  void lower(tile::ReduceOp reduce);
  void lower(tile::PrintOp print);

  // memory.cpp
  void lower(tile::LoadOp load);
  void lower(tile::StoreOp store);
  void lower(tile::ReadOp read);
  void lower(tile::WriteOp write);
  void store_directly(tile::StoreOp store);

  // copies.cpp
  void lower(tile::CopyOp copy);
  void copy_by_threads(tile::CopyOp copy);
  void copy_by_tma(tile::CopyOp copy, Value predicate);
  void store_by_slabs(tile::StoreOp store, Value predicate);
  void finish_copies();
  Value has_elements(tile::ViewOp global, Operation* user);
  Value is_clipped_by_tma(tile::ViewOp global, bool stores);
  Values tma_coordinates(tile::ViewOp global, Position at);

  // gemms.cpp
  void lower(tile::GemmOp gemm);
  void lower(tile::GemmWaitOp wait);
  Values multiply_by_warps(tile::GemmOp gemm, Values sum);
  Values multiply_by_warpgroups(tile::GemmOp gemm, const Values& sum);

  // rings.cpp
  void lower(tile::RingOp ring);
  void lower(tile::RingWaitOp wait);
  void lower(tile::RingCommitOp commit);
  void lower(tile::RingReleaseOp release);
  Address full_barrier(tile::RingOp ring);
  void arrive(tile::RingOp ring, Address barrier, Value predicate);

  bool is_producer_;
  DenseMap<Value, Values> registers_;
  DenseMap<Value, Slot> slots_;
  /// Inside a map: whether this thread has the element, and whether it is the one to store it.
  Value reads_, writes_;
  /// Copies that follow one another share one wait and one fence, under these conditions. Null where none is owed.
  Value owes_wait_, owes_fence_;
  /// The block in which slabs were last filled, and how many have been since its start.
  Block* slab_block_ = nullptr;
  int slab_turn_ = 0;
};

/// Sets up every ring's mbarriers. All threads run it, before their roles part.
void initialize_rings(KernelState& kernel, Natural thread);

}  // namespace tw::lowering
