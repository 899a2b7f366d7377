// Small questions about `tile` values, and short ways to build `tile` ops.
#pragma once

#include "lowering/dialect/dialects.h"
#include "lowering/layout/arrangement.h"

namespace tw::lowering {

/// The attribute of an `scf.for` that was written as `tw::pipelined`.
inline constexpr llvm::StringLiteral stages_attribute = "stages";
/// Marks the `scf.for` in which a persistent block takes points of the grid in turn.
inline constexpr llvm::StringLiteral grid_attribute = "grid";

Type type_for(mlir::MLIRContext* context, DType type);
/// A scalar's type, or the elements' of anything else.
DType dtype_of(Value value);
inline int element_bytes(Value value) { return size_of(dtype_of(value)); }
/// 0 for a scalar.
int rank_of(Value value);
Point shape_of(Value value);
inline int elements_of(Value value) { return shape_of(value)[0] * shape_of(value)[1]; }
inline bool is_fragment(Value value) { return isa<mlir::RankedTensorType>(value.getType()); }
bool is_shared(Value memory_or_view);

bool has_layout(Value fragment);
Distribution layout_of(Value fragment);
void set_layout(Value fragment, const Distribution& layout);
Arrangement layout_of(tile::AllocOp buffer);
Use use_of(tile::MapOp map, int input);

inline tile::ViewOp view_of(Value view) { return view.getDefiningOp<tile::ViewOp>(); }
/// Null for a view of a tensor.
inline tile::AllocOp buffer_of(Value view) { return view_of(view).getMemory().getDefiningOp<tile::AllocOp>(); }
/// Null for a view of a shared buffer.
inline tile::TensorOp tensor_of(Value view) { return view_of(view).getMemory().getDefiningOp<tile::TensorOp>(); }
/// The ring that this copy fills, or null.
tile::RingOp ring_filled_by(tile::CopyOp copy);

std::optional<int> constant_of(Value value);
code::SourceLine line_of(mlir::Location location);
/// Throws with the user's file and line.
[[noreturn]] void fail(Error::Kind kind, mlir::Location location, const std::string& message);

template <class Op> SmallVector<Op> all_of_kind(Operation* root) {
  SmallVector<Op> found;
  root->walk<mlir::WalkOrder::PreOrder>([&](Op op) { found.push_back(op); });
  return found;
}

class TileBuilder : public OpBuilder {
 public:
  TileBuilder(const OpBuilder& place, mlir::Location location) : OpBuilder(place), location(location) {}
  /// Builds before `op`, at its line.
  explicit TileBuilder(Operation* op) : OpBuilder(op), location(op->getLoc()) {}

  template <class Op, class... Arguments> Op make(Arguments&&... arguments) {
    return Op::create(*this, location, std::forward<Arguments>(arguments)...);
  }

  Value constant(Type type, double value);
  Value integer(int value) { return constant(getI32Type(), value); }
  /// For all but casts. Folds what is plain on integers.
  Value compute(ScalarOp op, ValueRange inputs);

  mlir::RankedTensorType fragment_type(Point shape, int rank, Type element);
  tile::AllocOp alloc_like(Value tile, llvm::StringRef name);
  Value view(Value buffer, Point offsets, Point sizes);
  Value whole(Value buffer) { return view(buffer, {0, 0}, shape_of(buffer)); }
  Value load(Value view);
  void store(Value value, Value view) { make<tile::StoreOp>(value, view); }
  /// `body` gets the two coordinates and the inputs' elements, with this builder inside the map.
  tile::MapOp map(Type result, ValueRange inputs, ArrayRef<Use> uses, llvm::function_ref<Value(ValueRange)> body);
  /// A map that only moves elements about.
  tile::MapOp rearrange(Type result, Value input, Use use);

  mlir::Location location;
};

/// Reads a tile of this rank as it is.
inline Use plain_use(int rank) { return {.axes = {0, rank == 2 ? 1 : -1}}; }

}  // namespace tw::lowering
