// Control flow, and the way from each `tile` op to its lowering.
#include "lowering/to_threads/role.h"

#include "lowering/analysis/accesses.h"

namespace tw::lowering {
namespace {

/// The rings that move on inside a loop or branch, which must therefore carry their slot and phase.
Values rings_moved_in(Operation* control) {
  llvm::SetVector<Value> rings;
  control->walk([&](tile::RingWaitOp wait) { rings.insert(wait.getRing()); });
  return {rings.begin(), rings.end()};
}

}  // namespace

int KernelState::buffer_index(llvm::StringRef name, mlir::Location location, int offset, int bytes) {
  const auto [entry, is_new] = buffers.try_emplace({name, location, offset, bytes}, buffers.size());
  OpBuilder at_entry(shared_base.value.getDefiningOp());
  if (is_new) thread::BufferOp::create(at_entry, location, name, offset, bytes);
  return entry->second;
}

Role::Role(KernelState& kernel, Natural thread, int threads, bool is_producer)
    : kernel(kernel),
      e(kernel.e),
      thread(thread),
      threads(threads),
      is_producer_(is_producer),
      reads_(e.truth(true)),
      writes_(thread.is(0)) {}

void Role::lower(Block& block) {
  for (Operation& op : block) {
    if (op.hasTrait<mlir::OpTrait::IsTerminator>()) break;
    if (!isa<tile::CopyOp, tile::ComputeOp, tile::ConstantOp, tile::ViewOp, tile::AllocOp>(op)) finish_copies();
    e.location = op.getLoc();
    lower(&op);
  }
  finish_copies();
}

void Role::lower(Operation* op) {
  using code::SpecialKind;
  llvm::TypeSwitch<Operation*>(op)
      .Case([&](tile::ComputeOp step) {
        const Value result = compute(step);
        registers_[step] = {result};
      })
      .Case<tile::ConstantOp, tile::ViewOp, tile::AllocOp>([](auto) {})
      .Case<scf::ForOp, scf::IfOp, tile::MapOp, tile::ReduceOp, tile::PrintOp, tile::LoadOp, tile::StoreOp,
            tile::ReadOp, tile::WriteOp, tile::CopyOp, tile::GemmOp, tile::GemmWaitOp, tile::RingOp, tile::RingWaitOp,
            tile::RingCommitOp, tile::RingReleaseOp>([&](auto known) { lower(known); })
      .Case([&](tile::BlockOp block) {
        registers_[block.getIndex()] = {e.make<thread::SpecialOp>(e.getI32Type(), SpecialKind::BlockIndex)};
        registers_[block.getCount()] = {e.make<thread::SpecialOp>(e.getI32Type(), SpecialKind::BlockCount)};
      })
      .Case([&](tile::GridIndexOp index) {
        const Value value = scalar(index.getValue());
        registers_[index] = {value};
      })
      .Case([&](tile::StoreWaitOp) { e.make<thread::BulkWaitOp>(0); })
      .Case([&](tile::FenceOp) { e.signal(code::SignalKind::ProxyFence); })
      .Case([&](tile::BarrierOp) {
        threads == warp_size ? e.signal(code::SignalKind::WarpSync) : (void)e.make<thread::BarrierOp>(1, threads);
      })
      .Default([&](Operation*) {
        fail(Error::Kind::Internal, op->getLoc(), concat(op->getName().getStringRef().str(), " has no lowering"));
      });
}

Value Role::scalar(Value value) {
  if (const auto found = registers_.find(value); found != registers_.end()) return found->second[0];
  if (const auto known = constant_of(value)) return e.bits(value.getType(), *known);
  if (auto constant = value.getDefiningOp<tile::ConstantOp>()) {
    return e.f32(static_cast<float>(constant.getValue().convertToDouble()));
  }
  return e.parameter(value.getType(), value);
}

Values Role::registers(Value value) { return is_fragment(value) ? registers_.at(value) : Values{scalar(value)}; }

Values Role::flatten(ValueRange values, ArrayRef<Value> rings) {
  Values flat;
  for (const Value value : values) flat.append(registers(value));
  for (const Value ring : rings) flat.append({slots_[ring].index, slots_[ring].phase});
  return flat;
}

void Role::unflatten(ValueRange values, ArrayRef<Value> rings, ValueRange flat) {
  for (const Value value : values) {
    const int count = is_fragment(value) ? register_count(dtype_of(value), layout_of(value).registers()) : 1;
    registers_[value] = flat.take_front(count);
    flat = flat.drop_front(count);
  }
  for (const Value ring : rings) {
    slots_[ring] = {ring.getDefiningOp<tile::RingOp>().getDepth() == 1 ? e.i32(0) : flat[0], flat[1]};
    flat = flat.drop_front(2);
  }
}

void Role::lower(scf::ForOp loop) {
  const Values rings = rings_moved_in(loop);
  const Values bounds = flatten(loop->getOperands().take_front(3), {});
  const auto fixed = llvm::map_to_vector(bounds, Emitter::known);
  if (fixed[0] && fixed[1] && fixed[2] && *fixed[0] < *fixed[1] && *fixed[0] + *fixed[2] >= *fixed[1]) {
    registers_[loop.getInductionVar()] = {bounds[0]};
    unflatten(loop.getRegionIterArgs(), {}, flatten(loop.getInitArgs(), {}));
    lower(*loop.getBody());
    unflatten(loop.getResults(), {}, flatten(loop.getYieldedValues(), {}));
    return;
  }
  auto lowered = e.make<scf::ForOp>(bounds[0], bounds[1], bounds[2], flatten(loop.getInitArgs(), rings));
  if (loop->hasAttr(grid_attribute)) lowered->setAttr(grid_attribute, e.getUnitAttr());
  e.fill(lowered.getBody(), [&] {
    unflatten(loop.getBody()->getArguments(), rings, lowered.getBody()->getArguments());
    lower(*loop.getBody());
    return flatten(loop.getYieldedValues(), rings);
  });
  unflatten(loop.getResults(), rings, lowered.getResults());
  slab_block_ = nullptr;
}

void Role::lower(scf::IfOp branch) {
  const Values rings = rings_moved_in(branch);
  const Values slots = flatten({}, rings);
  SmallVector<Type> types;
  for (const Value result : branch.getResults()) {
    const DType type = dtype_of(result);
    if (is_fragment(result)) types.append(register_count(type, layout_of(result).registers()), register_type(e, type));
    if (!is_fragment(result)) types.push_back(is_float(type) ? e.getF32Type() : result.getType());
  }
  types.append(slots.size(), e.getI32Type());
  auto lowered = e.make<scf::IfOp>(types, scalar(branch.getCondition()), true);
  for (int side = 0; side < 2; ++side) {
    e.fill(&lowered->getRegion(side).front(), [&] {
      mlir::Region& region = branch->getRegion(side);
      unflatten({}, rings, slots);
      if (region.empty()) return slots;
      lower(region.front());
      return flatten(region.front().getTerminator()->getOperands(), rings);
    });
  }
  unflatten(branch.getResults(), rings, lowered.getResults());
  slab_block_ = nullptr;
}

Value Role::inside(const Distribution& layout, Point shape, int index, std::array<bool, 2> axes) {
  Value result = e.truth(true);
  for (int axis = 0; axis < 2; ++axis) {
    if (!axes[axis] || layout.covered(axis) <= shape[axis]) continue;
    const int room = shape[axis] - layout.register_part(index)[axis];
    if (room <= 0) return e.truth(false);
    if (layout.thread_reach()[axis] >= room) result = e.both(result, layout.thread_part(thread)[axis].below(room));
  }
  return result;
}

Value Role::is_owner(const Distribution& layout) {
  return layout.owners() == threads ? e.truth(true) : layout.owner(thread).with(AluOp::Equal, thread).value;
}

Natural Role::base_of(tile::AllocOp buffer) {
  tile::RingOp ring = ring_of(buffer);
  const Natural slot = ring ? Natural{&e, slots_.at(ring).index} * ring.getSlotBytes() : number(0);
  return kernel.shared_base + slot + buffer.getOffset();
}

int Role::index_of(tile::AllocOp buffer) {
  return kernel.buffer_index(buffer.getName(), buffer.getLoc(), buffer.getOffset(), total_bytes(buffer));
}

}  // namespace tw::lowering
