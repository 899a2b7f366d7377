include "lowering/dialect/common.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::tw::tile";
  let summary = "Whole-tile operations, as one block of threads sees them";
  let description = [{
    A fragment is an SSA value of `tensor` type, whose encoding is its layout once that is inferred. Tensors, shared
    buffers (memory space 3) and views of either are `memref`s. Scalars are the same in every thread, except inside
    a `tile.map`. Loops and branches are `scf.for` and `scf.if`. The module's top level runs on the host.
  }];
}

class Tile_Op<string mnemonic, string text, list<Trait> traits = []> : PlainOp<Tile_Dialect, mnemonic, text, traits>;

def Scalar : AnyTypeOf<[I1, I32, F16, BF16, F32]>;
def Fragment : RankedTensorOf<[I32, F16, BF16, F32]>;
def Matrix : AnyTypeOf<[Fragment, AnyMemRef]>;

//===- Scalars and the host -----------------------------------------------------------------------------------===//

def Tile_ConstantOp : Tile_Op<"constant", "A number", [Pure]> {
  let description = [{ `%0 = tile.constant {value = 64.0} : () -> i32` }];
  let arguments = (ins F64Attr:$value);
  let results = (outs Scalar:$result);
}

def Tile_ArgumentOp : Tile_Op<"argument", "A value given at launch", [Pure]> {
  let description = [{ `%0 = tile.argument extent {name = "T"} : () -> i32` }];
  let arguments = (ins IntegerAs<"::tw::ir::Argument::Kind">:$kind, StrAttr:$name);
  let results = (outs Scalar:$result);
  let assemblyFormat = KeywordFormat<"argument_names">.text;
}

def Tile_ComputeOp : Tile_Op<"compute", "Arithmetic on scalars", [Pure]> {
  let description = [{ `%2 = tile.compute add %0, %1 : (i32, i32) -> i32` }];
  let arguments = (ins IntegerAs<"::tw::detail::ScalarOp">:$kind, Variadic<Scalar>:$inputs);
  let results = (outs Scalar:$result);
  let assemblyFormat = KeywordFormat<"compute_names">.text;
  let hasVerifier = 1;
}

def Tile_TensorOp : Tile_Op<"tensor", "A caller's tensor, or a part of the workspace"> {
  let description = [{ `%x = tile.tensor in %t, %d {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x?xbf16>` }];
  let arguments = (ins IntegerAs<"::tw::Access">:$kind, Variadic<I32>:$extents, StrAttr:$name, Int:$index,
                       UnitAttr:$workspace);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = KeywordFormat<"access_names">.text;
  let hasVerifier = 1;
}

def Tile_RequireOp : Tile_Op<"require", "A condition that the host tests before any launch"> {
  let description = [{ `tile.require %0 {message = "B must be 1"} : (i1) -> ()` }];
  let arguments = (ins I1:$condition, StrAttr:$message);
}

def Tile_LaunchOp : Tile_Op<"launch", "Runs its body for each point of a grid", [NoTerminator, SingleBlock]> {
  let description = [{
    Until `schedule-grid`, the body has an argument for each axis. After it, the body reads `tile.block`, and `grid`
    is the number of clusters' worth of work. `split-roles` fills `producer`, which `loaders` threads run beside the
    body. `persistent` is -1 where the compiler is to choose. In a `frugal` launch, only pipelined loops get rings.

    `tile.launch(%n) attributes {name = "k", threads = 128 : i32} { ^bb0(%i: i32): ... } {}`
  }];
  let arguments = (ins Variadic<I32>:$grid, StrAttr:$name, Int:$threads, IntOr<-1>:$persistent, IntOr<1>:$cluster,
                       IntOr<1>:$occupancy, IntOr<0>:$producer_threads, IntOr<0>:$loaders, IntOr<0>:$shared_bytes,
                       IntOr<0>:$slabs, UnitAttr:$frugal);
  let regions = (region SizedRegion<1>:$main, MaxSizedRegion<1>:$producer);
  let assemblyFormat = "`(` $grid `)` attr-dict-with-keyword $main $producer";
  let hasVerifier = 1;
}

def Tile_BlockOp : Tile_Op<"block", "The block's index and the number of blocks", [Pure]> {
  let description = [{ `%index, %count = tile.block : () -> (i32, i32)` }];
  let results = (outs I32:$index, I32:$count);
}

def Tile_GridIndexOp : Tile_Op<"grid_index", "Passes on a value that is an index of a grid's axis", [Pure]> {
  let description = [{
    `schedule-grid` puts it in place of each of the launch's arguments. Later passes then know exactly what earlier
    ones did, so a choice that was made from alignments and ranges still stands.

    `%i = tile.grid_index %value, %extent : (i32, i32) -> i32`
  }];
  let arguments = (ins I32:$value, I32:$extent);
  let results = (outs I32:$result);
}

//===- Memory -------------------------------------------------------------------------------------------------===//

def Tile_AllocOp : Tile_Op<"alloc", "A shared buffer"> {
  let description = [{
    In a ring it has a copy for each slot, and stands for that of the slot last waited for. Buffers of
    different `site`s take turns in the same bytes of the slot.

    `%a = tile.alloc {name = "a", layout = "c64 r128 ^3,4,3"} : () -> memref<128x64xbf16, 3>`
  }];
  let arguments = (ins Optional<Index>:$ring, StrAttr:$name, OptionalAttr<StrAttr>:$layout, IntOr<-1>:$offset,
                       IntOr<0>:$site);
  let results = (outs AnyStaticShapeMemRef:$result);
  let hasVerifier = 1;
}

def Tile_ViewOp : Tile_Op<"view", "A box of a tensor or shared buffer, seen as a tile", [Pure]> {
  let description = [{
    `bounds` holds an offset for each axis, then an end for each axis in `limited`. The box's elements are reshaped
    to the tile in row-major order, then transposed if asked. Outside a tensor or past an end, loads give `fill`.

    `%v = tile.view %x, %i, %j {sizes = array<i32: 8, 64>, limited = array<i32>, fill = 0.0} : (...) -> memref<8x64xf16>`
  }];
  let arguments = (ins AnyMemRef:$memory, Variadic<I32>:$bounds, DenseI32ArrayAttr:$sizes, DenseI32ArrayAttr:$limited,
                       F64Attr:$fill, UnitAttr:$transposed);
  let results = (outs AnyStaticShapeMemRef:$result);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::Value offset(int axis) { return getBounds()[axis]; }
    /// Null where only the tensor's own end applies.
    ::mlir::Value limit(int axis);
  }];
}

def Tile_LoadOp : Tile_Op<"load", "Reads a view into a fragment"> {
  let description = [{ `%t = tile.load %v : (memref<8x64xf16>) -> tensor<8x64xf16>` }];
  let arguments = (ins AnyStaticShapeMemRef:$view);
  let results = (outs Fragment:$result);
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", "Writes or adds a fragment to a view"> {
  let description = [{
    With `by_slabs`, each warp sends its part through a small shared slab and TMA.

    `tile.store %t, %v : (tensor<8x64xf16>, memref<8x64xf16>) -> ()`
  }];
  let arguments = (ins Fragment:$value, AnyStaticShapeMemRef:$view, UnitAttr:$atomic, UnitAttr:$by_slabs);
  let hasVerifier = 1;
}

def Tile_CopyOp : Tile_Op<"copy", "Copies between a view of a tensor and one of a shared buffer"> {
  let description = [{
    A copy into a ring's buffer is the producer's. With `multicast`, a cluster's blocks each load a part for all.
    Threads copy what `tma` does not, or cannot clip: with `cp_async` by that, and otherwise through registers.

    `tile.copy %from, %to {tma} : (memref<8x64xf16>, memref<8x64xf16, 3>) -> ()`
  }];
  let arguments = (ins AnyStaticShapeMemRef:$source, AnyStaticShapeMemRef:$destination, UnitAttr:$tma,
                       UnitAttr:$cp_async, UnitAttr:$multicast);
  let hasVerifier = 1;
}

def Tile_ReadOp : Tile_Op<"read", "One element of a tensor or shared buffer; in a map, a gather"> {
  let description = [{ `%e = tile.read %x, %i, %j : (memref<?x?xi32>, i32, i32) -> i32` }];
  let arguments = (ins AnyMemRef:$memory, Variadic<I32>:$indices);
  let results = (outs Scalar:$result);
  let hasVerifier = 1;
}

def Tile_WriteOp : Tile_Op<"write", "Stores or adds one element of a tensor; in a map, a scatter"> {
  let description = [{ `tile.write %e, %when, %x, %i : (f32, i1, memref<?xf32>, i32) -> ()` }];
  let arguments = (ins Scalar:$value, I1:$condition, AnyMemRef:$memory, Variadic<I32>:$indices, UnitAttr:$atomic);
  let hasVerifier = 1;
}

//===- Fragments ----------------------------------------------------------------------------------------------===//

def Tile_MapOp : Tile_Op<"map", "Computes each element of a fragment", [SingleBlock]> {
  let description = [{
    The body takes two coordinates and an element of each input. `uses` has four numbers for each input: the result's
    axis that each of its two axes follows (-1 for none), then its two offsets. So a map also transposes, slices and
    broadcasts. `stated` is a layout that the user asked for.

    ```
    %y = tile.map(%x) {uses = array<i32: 0, 1, 0, 0>} : (tensor<8x64xf32>) -> tensor<8x64xf32> {
    ^bb0(%i: i32, %j: i32, %e: f32):
      tile.yield %e : (f32) -> ()
    }
    ```
  }];
  let arguments = (ins Variadic<Fragment>:$inputs, DenseI32ArrayAttr:$uses, OptionalAttr<StrAttr>:$stated);
  let results = (outs Fragment:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`(` $inputs `)` attr-dict `:` functional-type(operands, results) $region";
  let hasVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", "Ends a map's body with the element", [Terminator, HasParent<"MapOp">]> {
  let description = [{ `tile.yield %e : (f32) -> ()` }];
  let arguments = (ins Scalar:$value);
}

def Tile_ReduceOp : Tile_Op<"reduce", "Folds one axis of a fragment"> {
  let description = [{
    If the result keeps the axis, it holds one partial result for each warp along it.

    `%r = tile.reduce sum %x {axis = 1 : i32} : (tensor<8x64xf32>) -> tensor<8xf32>`
  }];
  let arguments = (ins IntegerAs<"::tw::detail::Combine">:$kind, Fragment:$source, Int:$axis);
  let results = (outs AnyTypeOf<[Fragment, Scalar]>:$result);
  let assemblyFormat = KeywordFormat<"combine_names">.text;
  let hasVerifier = 1;
}

def Tile_ScanOp : Tile_Op<"scan", "The inclusive cumulative sum along an axis"> {
  let description = [{ `%s = tile.scan %x {axis = 0 : i32} : (tensor<64xi32>) -> tensor<64xi32>` }];
  let arguments = (ins Fragment:$source, Int:$axis);
  let results = (outs Fragment:$result);
  let hasVerifier = 1;
}

def Tile_GemmOp : Tile_Op<"gemm", "accumulator + a · b on the tensor cores"> {
  let description = [{
    The warps form a `warp_rows` by `warp_columns` grid. With `async` (wgmma), only another gemm may use the result
    before a `tile.gemm_wait`, and that one is `chained`.

    `%d = tile.gemm %a, %b, %c : (memref<64x32xf16, 3>, memref<32x8xf16, 3>, tensor<64x8xf32>) -> tensor<64x8xf32>`
  }];
  let arguments = (ins Matrix:$a, Matrix:$b, Optional<Fragment>:$accumulator, IntOr<0>:$warp_rows,
                       IntOr<0>:$warp_columns, IntOr<0>:$instruction_columns, UnitAttr:$async, UnitAttr:$chained);
  let results = (outs Fragment:$result);
  let hasVerifier = 1;
}

def Tile_PrintOp : Tile_Op<"print", "Prints a scalar, or each element of a fragment"> {
  let description = [{ `tile.print %x {label = "x"} : (f32) -> ()` }];
  let arguments = (ins AnyTypeOf<[Fragment, I32, F32]>:$value, StrAttr:$label);
}

//===- Ordering -----------------------------------------------------------------------------------------------===//

def Tile_RingOp : Tile_Op<"ring", "Slots that the producer fills and the other threads use, in turn"> {
  let description = [{
    passes/form_rings.cpp explains the protocol. `offset` is where its mbarriers lie. A slot is full once each loader's
    cp.async copies have landed (if `by_async_copy`) and each loading warp has arrived (if `by_arrival`). With
    `by_lanes`, every lane of a warp arrives, on both sides.

    `%r = tile.ring {depth = 4 : i32} : () -> index`
  }];
  let arguments = (ins Int:$depth, IntOr<-1>:$offset, IntOr<0>:$slot_bytes, UnitAttr:$multicast,
                       UnitAttr:$by_async_copy, UnitAttr:$by_arrival, UnitAttr:$by_lanes);
  let results = (outs Index:$result);
}

def Tile_RingWaitOp : Tile_Op<"ring_wait", "Moves to the next slot, and waits until it is full (or empty, to fill it)"> {
  let description = [{ `tile.ring_wait %r : (index) -> ()` }];
  let arguments = (ins Index:$ring);
}

def Tile_RingCommitOp : Tile_Op<"ring_commit", "The producer has issued all of this slot's copies"> {
  let description = [{ `tile.ring_commit %r : (index) -> ()` }];
  let arguments = (ins Index:$ring);
}

def Tile_RingReleaseOp : Tile_Op<"ring_release", "This warp is done with the slot, or with the one before"> {
  let description = [{
    `lanes_meet` is set where single lanes, and not only the tensor cores, have touched the slot.

    `tile.ring_release %r, %when {previous} : (index, i1) -> ()`
  }];
  let arguments = (ins Index:$ring, Optional<I1>:$condition, UnitAttr:$previous, UnitAttr:$lanes_meet);
}

def Tile_GemmWaitOp : Tile_Op<"gemm_wait", "Waits for all async gemms but the latest `pending`"> {
  let description = [{ `%ready = tile.gemm_wait %d {pending = 0 : i32} : (tensor<64x8xf32>) -> tensor<64x8xf32>` }];
  let arguments = (ins Variadic<Fragment>:$running, Int:$pending);
  let results = (outs Variadic<Fragment>:$finished);
  let hasVerifier = 1;
}

def Tile_StoreWaitOp : Tile_Op<"store_wait", "Waits until earlier TMA stores have read their shared buffers"> {
  let description = [{ `tile.store_wait : () -> ()` }];
}

def Tile_FenceOp : Tile_Op<"fence", "Orders this thread's ordinary shared accesses before those of TMA and the tensor cores"> {
  let description = [{ `tile.fence : () -> ()` }];
}

def Tile_BarrierOp : Tile_Op<"barrier", "All computing threads meet"> {
  let description = [{ `tile.barrier : () -> ()` }];
}
