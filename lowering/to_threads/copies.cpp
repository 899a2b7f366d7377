// Copies between tensors and shared memory: by TMA, by cp.async or through registers.
#include "lowering/to_threads/addresses.h"

namespace tw::lowering {
namespace {

using enum AluOp;
using code::SignalKind;

/// A long copy becomes a loop over strips, which keeps the code short and the producer's registers few.
struct Strips {
  int axis = 0;
  int length = 0;
};

Strips strips_of(Point shape, Run run, int threads, int accesses) {
  const int wanted = accesses * threads * run.elements;
  for (const int axis : {1 - run.axis, run.axis}) {
    // Eight rows are a swizzle's period, so the accesses of such a strip can share their addresses.
    const int unit = axis == run.axis ? warp_size * run.elements : (shape[axis] > 8 && accesses > 1 ? 8 : 1);
    for (int length = unit; length < shape[axis]; length += unit) {
      const int elements = length * shape[1 - axis];
      if (shape[axis] % length == 0 && elements >= wanted && elements <= 8 * wanted) return {axis, length};
    }
  }
  return {0, shape[0]};
}

}  // namespace

void Role::lower(tile::CopyOp copy) {
  const tile::ViewOp global = sides_of(copy).first;
  const bool loads = is_shared(copy.getDestination());
  if (!copy.getTma()) {
    copy_by_threads(copy);
    if (!is_producer_ && copy.getCpAsync()) owes_wait_ = e.truth(true);
  } else if (!loads) {
    e.branch(
        is_clipped_by_tma(global, true), [&] { copy_by_tma(copy, has_elements(global, copy)); },
        [&] { copy_by_threads(copy); });
  } else {
    const Value by_tma = e.both(has_elements(global, copy), is_clipped_by_tma(global, false));
    e.branch(by_tma, [&] { copy_by_tma(copy, e.truth(true)); }, [&] { copy_by_threads(copy); });
    // This is rare, so the producer can afford to finish it on the spot. The ring then counts no more arrivals.
    const Value by_threads = e.alu(Xor, {by_tma, e.truth(true)});
    const auto owe = [&](Value& debt) { debt = debt ? e.alu(Or, {debt, by_threads}) : by_threads; };
    if (copy.getCpAsync()) owe(owes_wait_);
    owe(owes_fence_);
  }
}

void Role::finish_copies() {
  for (auto [debt, kind] :
       {std::pair(&owes_wait_, SignalKind::AsyncCopyWait), std::pair(&owes_fence_, SignalKind::ProxyFence)}) {
    if (const Value condition = std::exchange(*debt, {})) e.branch(condition, [&, kind = kind] { e.signal(kind); });
  }
}

Value Role::has_elements(tile::ViewOp global, Operation* user) {
  Value result = e.truth(true);
  for (const Value extent : tensor_of(global).getExtents()) {
    if (!is_skipped_at_zero(user, extent)) result = e.both(result, e.alu(Less, {e.i32(0), scalar(extent)}));
  }
  return result;
}

/// TMA knows only the tensor's own ends, and cannot store from before its start.
Value Role::is_clipped_by_tma(tile::ViewOp global, bool stores) {
  Value result = e.truth(true);
  for (int axis = 0; axis < std::ssize(global.getSizes()); ++axis) {
    const Value offset = scalar(global.offset(axis));
    if (stores && !kernel.facts(global.offset(axis)).natural)
      result = e.both(result, e.alu(LessEqual, {e.i32(0), offset}));
    if (const Value limit = global.limit(axis)) {
      const Value end = e.alu(Add, {offset, e.i32(global.getSizes()[axis])});
      const Value reach = e.alu(Min, {end, scalar(tensor_of(global).getExtents()[axis])});
      result = e.both(result, e.alu(LessEqual, {reach, scalar(limit)}));
    }
  }
  return result;
}

Values Role::tma_coordinates(tile::ViewOp global, Position at) {
  Values coordinates;
  for (const BoxAxis& follows : box_axes(global)) {
    const Value offset = scalar(global.offset(static_cast<int>(coordinates.size())));
    coordinates.push_back(follows.tile_axis < 0 ? offset : e.alu(Add, {offset, at[follows.tile_axis]}));
  }
  std::ranges::reverse(coordinates);
  return coordinates;
}

void Role::copy_by_tma(tile::CopyOp copy, Value predicate) {
  auto [global, shared] = sides_of(copy);
  const tile::AllocOp buffer = buffer_of(shared);
  const Arrangement layout = layout_of(buffer);
  const int parts = copy.getMulticast() ? kernel.launch.getCluster() : 1;
  const std::optional<Boxes> boxes = boxes_for(copy, layout, kernel.facts, parts);
  if (!boxes) fail(Error::Kind::Internal, copy.getLoc(), "a copy no longer suits TMA");
  const auto [rows, columns] = shape_of(global);
  const Value leader = e.both(predicate, thread.is(0));
  const tile::RingOp ring = ring_filled_by(copy);
  const Address barrier = ring ? full_barrier(ring) : Address{};
  if (ring)
    e.make<thread::MbarrierExpectOp>(leader, barrier.base, barrier.offset, rows * columns * element_bytes(global));

  const Natural rank = Natural{&e, e.make<thread::SpecialOp>(e.getI32Type(), code::SpecialKind::BlockIndex)} % parts;
  const Position corner = corner_of(*this, shared);
  const int tensor = tensor_of(global).getIndex();
  for (int row = 0; row < rows / parts; row += boxes->rows) {
    for (int column = 0; column < columns; column += boxes->columns) {
      const Position at = {rank * (rows / parts) + row, number(column)};
      const Value place =
          base_of(buffer) + layout.unswizzled(Position{corner[0] + at[0], corner[1] + at[1]}, element_bytes(global));
      const Values coordinates = tma_coordinates(global, at);
      if (ring) {
        e.make<thread::TensorLoadOp>(leader, place, barrier.base, coordinates, 0, barrier.offset, index_of(buffer),
                                     tensor, boxes->sizes, boxes->swizzle_bytes, parts > 1 ? (1 << parts) - 1 : 0);
      } else {
        e.make<thread::TensorStoreOp>(leader, place, coordinates, 0, index_of(buffer), tensor, boxes->sizes,
                                      boxes->swizzle_bytes);
      }
    }
  }
  if (!ring) e.signal(SignalKind::BulkCommit, leader);
}

void Role::copy_by_threads(tile::CopyOp copy) {
  auto [global, shared] = sides_of(copy);
  const tile::AllocOp buffer = buffer_of(shared);
  const DType type = dtype_of(global);
  const Run run = thread_run(copy, kernel.facts);
  const Point whole = shape_of(global);
  // Beside TMA this is the rare path, where short code counts for more than speed.
  const Strips strips = strips_of(whole, run, threads, copy.getTma() ? 1 : 8);

  Window window = window_of(shared, layout_of(buffer), kernel.facts);
  window.shape[strips.axis] = strips.length;
  for (const Point corner : std::exchange(window.corners, {})) {
    for (int start = 0; start < whole[strips.axis]; start += strips.length) {
      window.corners.push_back(corner);
      window.corners.back()[strips.axis] += start;
    }
  }
  const Distribution layout = Distribution::blocked(window.shape, run.axis, run.elements, threads);
  const SharedAccess access(window, layout, threads, false, run.elements);
  const int count = access.elements();
  const int bytes = count * size_of(type);
  const int tensor = tensor_of(global).getIndex();
  const SmallVector<Type> types(register_count(type, count), e.getI32Type());
  const auto fill = static_cast<int>(word_of(global.getFill().convertToDouble(), type, count));

  e.repeat(whole[strips.axis], strips.length, [&, global = global, shared = shared](Value strip) {
    Position start = layout.thread_part(thread);
    Position corner = corner_of(*this, shared);
    for (Position* moved : {&start, &corner}) (*moved)[strips.axis] = (*moved)[strips.axis] + Natural{&e, strip};
    SharedTile tile(*this, access, base_of(buffer), corner, thread, index_of(buffer));
    // Every load is issued before the first store waits for one.
    SmallVector<std::function<void()>> stores;
    for (int first = 0; first < layout.registers(); first += count) {
      const Value mine = e.both(is_owner(layout), inside(layout, window.shape, first));
      const auto [far, in_tensor] = place_in_view(*this, global, start, layout.register_part(first));
      const Address near = tile.address(first);
      const Value both = e.both(mine, in_tensor);
      if (copy.getCpAsync()) {
        e.make<thread::AsyncCopyOp>(mine, near.base, far.base, in_tensor, near.offset, far.offset, index_of(buffer),
                                    tensor, bytes);
      } else if (is_shared(copy.getDestination())) {
        const ValueRange words =
            e.make<thread::LoadOp>(types, both, far.base, far.offset, tensor, bytes, fill).getResults();
        stores.emplace_back(
            [=, this] { e.make<thread::StoreOp>(mine, near.base, words, near.offset, index_of(buffer), bytes); });
      } else {
        const ValueRange words =
            e.make<thread::LoadOp>(types, both, near.base, near.offset, index_of(buffer), bytes).getResults();
        stores.emplace_back(
            [=, this, far = far] { e.make<thread::StoreOp>(both, far.base, words, far.offset, tensor, bytes); });
      }
    }
    for (const auto& store : stores) store();
  });
}

/// No warp waits for another, and TMA drains one slab while the warp fills the next or starts on its next tile.
void Role::store_by_slabs(tile::StoreOp store, Value predicate) {
  tile::ViewOp global = view_of(store.getView());
  const std::optional<Slabs> plan = slabs_for(store, threads, kernel.facts);
  if (!plan) fail(Error::Kind::Internal, store.getLoc(), "a store no longer suits TMA");
  const auto [warp_rows, warp_columns, columns, transposed] = *plan;
  const auto stored = [&]<class N>(std::array<N, 2> at) { return plan->transposed ? std::array{at[1], at[0]} : at; };
  const int slabs = kernel.launch.getSlabs();
  const int memory =
      kernel.buffer_index("store slabs", kernel.launch.getLoc(), 0, slabs * Slabs::bytes * threads / warp_size);
  const Point slab = stored(Point{16, columns});
  const SharedAccess access({Arrangement::swizzled(slab, 2, 2 * slab[1]), 2, {16, columns}, {{0, 0}}, transposed},
                            Distribution::accumulator({16, columns}, 1, 1), warp_size, true);
  SmallVector<int> box;
  const auto axes = box_axes(global);
  for (const BoxAxis& follows : llvm::reverse(axes)) box.push_back(follows.tile_axis < 0 ? 1 : slab[follows.tile_axis]);

  const Natural lane = thread % warp_size;
  const Value leader = e.both(predicate, lane.is(0));
  const auto [rows, all_columns] = stored(shape_of(global));
  const int width = all_columns / warp_columns;
  const Values values = registers(store.getValue());
  ValueRange rest = values;
  if (std::exchange(slab_block_, e.getInsertionBlock()) != e.getInsertionBlock()) slab_turn_ = 0;
  for (int row = 0; row < rows; row += 16 * warp_rows) {
    for (int column = 0; column < width; column += columns, ++slab_turn_) {
      // What came before this block is not known, so its first turn waits for everything.
      if (slab_turn_ == 0 || slab_turn_ >= slabs) {
        e.make<thread::BulkWaitOp>(slab_turn_ == 0 ? 0 : slabs - 1);
        e.signal(SignalKind::WarpSync);
      }
      const Natural base =
          kernel.shared_base + kernel.warp * (slabs * Slabs::bytes) + slab_turn_ % slabs * Slabs::bytes;
      SharedTile(*this, access, base, {number(0), number(0)}, lane, memory)
          .store(dtype_of(global), rest.take_front(columns / 4), e.truth(true));
      rest = rest.drop_front(columns / 4);
      e.signal(SignalKind::ProxyFence);
      e.signal(SignalKind::WarpSync);
      const Position at = {kernel.warp % warp_rows * 16 + row, kernel.warp / warp_rows * width + column};
      e.make<thread::TensorStoreOp>(leader, base, tma_coordinates(global, stored(at)), 0, memory,
                                    tensor_of(global).getIndex(), box, 2 * slab[1]);
      e.signal(SignalKind::BulkCommit, lane.is(0));
    }
  }
}

}  // namespace tw::lowering
