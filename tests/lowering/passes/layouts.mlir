// CASE infer-layouts sm_90a: a tile that is only stored gets 16 bytes a thread, on neighbouring lanes
tile.store %zeros, %yv : (!sum, !out) -> ()
// HAS tensor<64x64xf32, "c4 c16@1

// CASE choose-gemms,infer-layouts sm_90a: a product feeds the next in its own registers
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
%p = tile.map(%d) {uses = array<i32: 0, 1, 0, 0>} : (!sum) -> !half {
^bb0(%i: i32, %j: i32, %e: f32):
  %narrow = tile.compute cast %e : (f32) -> f16
  tile.yield %narrow : (f16) -> ()
}
%o = tile.gemm %p, %av : (!half, !shared) -> !sum
tile.store %o, %yv : (!sum, !out) -> ()
// HAS tensor<64x64xf16, "c2 c4@1 r8@4 r2 c8 r4@32">
// LACKS conversion

// CASE choose-gemms,infer-layouts sm_90a: a product beside its own transpose goes through shared memory
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
%s = tile.map(%d, %d) {uses = array<i32: 0, 1, 0, 0, 1, 0, 0, 0>} : (!sum, !sum) -> !sum {
^bb0(%i: i32, %j: i32, %e: f32, %f: f32):
  %both = tile.compute add %e, %f : (f32, f32) -> f32
  tile.yield %both : (f32) -> ()
}
tile.store %s, %yv : (!sum, !out) -> ()
// HAS name = "conversion"
// HAS tile.store
// HAS tile.load
// HAS tile.map

// CASE choose-gemms,infer-layouts,split-reductions sm_90a: a sum within each warp needs no exchange
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
%r = tile.reduce sum %d {axis = 1 : i32} : (!sum) -> tensor<64xf32>
tile.print %r {label = "r"} : (tensor<64xf32>) -> ()
// HAS tile.reduce
// LACKS partial results

// CASE choose-gemms,infer-layouts,split-reductions sm_90a: a sum across four warps exchanges four partial rows
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
%r = tile.reduce sum %d {axis = 0 : i32} : (!sum) -> tensor<64xf32>
tile.print %r {label = "r"} : (tensor<64xf32>) -> ()
// HAS tile.reduce
// HAS name = "partial results"} : () -> memref<4x64xf32, 3>
// HAS tile.reduce

// CASE arrange-buffers sm_90a: a buffer that ldmatrix reads is swizzled
%t = tile.load %av : (!shared) -> tensor<64x64xf16, "c2 c4@1 r8@4 r2 c8 r4@32">
// HAS layout = "c64 r64 ^3,4,3"

// CASE arrange-buffers sm_90a: a buffer that is read in whole rows is left plain
%t = tile.load %av : (!shared) -> tensor<64x64xf16, "c8 c8@1 r4@8 r4@32 r4">
// HAS layout = "c64 r64"
