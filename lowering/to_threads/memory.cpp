// Loads, stores, gathers and scatters between memory and registers.
#include "lowering/to_threads/addresses.h"

namespace tw::lowering {
namespace {

int vector_elements(tile::ViewOp view, const Distribution& layout, Facts& facts) {
  const Run run = widest_run(view, facts);
  return std::gcd(run.elements, layout.run(run.axis));
}

TensorPlace place_of_element(Role& role, Value memory, ValueRange indices) {
  auto tensor = memory.getDefiningOp<tile::TensorOp>();
  SmallVector<TensorIndex> place;
  for (const auto [index, extent] : llvm::zip(indices, tensor.getExtents())) {
    const Fact fact = role.kernel.facts(index);
    place.push_back({role.scalar(index), 0, fact.low < 0 || fact.high >= role.kernel.facts(extent).low});
  }
  return place_in_tensor(role, tensor, place);
}

void write_words(Emitter& e, Value predicate, Address at, ValueRange words, Value tensor, int bytes, bool atomic) {
  const int memory = tensor.getDefiningOp<tile::TensorOp>().getIndex();
  if (atomic) {
    e.make<thread::AtomicAddOp>(predicate, at.base, words[0], at.offset, memory, dtype_of(tensor));
  } else {
    e.make<thread::StoreOp>(predicate, at.base, words, at.offset, memory, bytes);
  }
}

}  // namespace

void Role::lower(tile::LoadOp load) {
  tile::ViewOp view = view_of(load.getView());
  const Distribution layout = layout_of(load);
  const DType type = dtype_of(load);
  if (is_shared(view)) {
    registers_[load] = SharedTile(*this, view, layout, true).load(type);
    return;
  }
  const int count = vector_elements(view, layout, kernel.facts);
  const SmallVector<Type> types(register_count(type, count), e.getI32Type());
  const auto fill = static_cast<int>(word_of(view.getFill().convertToDouble(), type, count));
  const Position start = layout.thread_part(thread);
  Values loaded(register_count(type, layout.registers()));
  for (int first = 0; first < layout.registers(); first += count) {
    const auto [at, in_tensor] = place_in_view(*this, view, start, layout.register_part(first));
    auto op = e.make<thread::LoadOp>(types, e.both(in_tensor, inside(layout, shape_of(view), first)), at.base,
                                     at.offset, tensor_of(view).getIndex(), count * size_of(type), fill);
    deposit(e, loaded, type, first, count, op.getResults());
  }
  registers_[load] = loaded;
}

void Role::lower(tile::StoreOp store) {
  tile::ViewOp view = view_of(store.getView());
  if (is_shared(view)) {
    const Distribution layout = layout_of(store.getValue());
    const bool matrices = kernel.context.is_hopper() && layout.owners() == threads;
    SharedTile(*this, view, layout, matrices).store(dtype_of(view), registers(store.getValue()), is_owner(layout));
  } else if (store.getBySlabs()) {
    e.branch(
        is_clipped_by_tma(view, true), [&] { store_by_slabs(store, has_elements(view, store)); },
        [&] { store_directly(store); });
  } else {
    store_directly(store);
  }
}

void Role::store_directly(tile::StoreOp store) {
  tile::ViewOp view = view_of(store.getView());
  const Distribution layout = layout_of(store.getValue());
  const DType type = dtype_of(view);
  const Values values = registers(store.getValue());
  const int count = store.getAtomic() ? 1 : vector_elements(view, layout, kernel.facts);
  const Position start = layout.thread_part(thread);
  const Value owner = is_owner(layout);
  for (int first = 0; first < layout.registers(); first += count) {
    const auto [at, in_tensor] = place_in_view(*this, view, start, layout.register_part(first));
    const Value wanted = e.both(e.both(owner, in_tensor), inside(layout, shape_of(view), first));
    write_words(e, wanted, at, words_at(e, values, type, first, count), view.getMemory(), count * size_of(type),
                store.getAtomic());
  }
}

void Role::lower(tile::ReadOp read) {
  const DType type = dtype_of(read);
  const ValueRange indices = read.getIndices();
  TensorPlace place{{}, e.truth(true)};
  int memory = 0;
  if (auto buffer = read.getMemory().getDefiningOp<tile::AllocOp>()) {
    const Position at = {natural(indices[0]), indices.size() == 2 ? natural(indices[1]) : number(0)};
    place.address.base = base_of(buffer) + layout_of(buffer).byte_of(at, size_of(type));
    memory = index_of(buffer);
  } else {
    place = place_of_element(*this, read.getMemory(), indices);
    memory = read.getMemory().getDefiningOp<tile::TensorOp>().getIndex();
  }
  auto load = e.make<thread::LoadOp>(e.getI32Type(), e.both(reads_, place.inside), place.address.base, 0, memory,
                                     size_of(type));
  Values loaded(1);
  deposit(e, loaded, type, 0, 1, load.getResults());
  registers_[read] = {element_at(e, loaded, type, 0)};
}

void Role::lower(tile::WriteOp write) {
  const DType type = dtype_of(write.getValue());
  const auto [at, in_tensor] = place_of_element(*this, write.getMemory(), write.getIndices());
  const Value wanted = e.both(e.both(writes_, in_tensor), scalar(write.getCondition()));
  const Values words = words_at(e, registers_of(e, scalar(write.getValue()), type), type, 0, 1);
  write_words(e, wanted, at, words, write.getMemory(), size_of(type), write.getAtomic());
}

}  // namespace tw::lowering
