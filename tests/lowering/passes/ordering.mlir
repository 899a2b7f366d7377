// CASE arrange-buffers,allocate-shared,insert-barriers sm_80: a barrier after the write, and one across the back edge
scf.for %k = %c0 to %n step %c1 : i32 {
  tile.copy %xv, %av : (!in, !shared) -> ()
  %e = tile.read %a, %c0, %c0 : (!shared, i32, i32) -> f16
}
// HAS scf.for
// HAS tile.barrier
// HAS tile.copy
// HAS tile.barrier
// HAS tile.read
// LACKS tile.fence

// CASE arrange-buffers,allocate-shared,insert-barriers sm_90a: threads that read back their own elements need none
%t = tile.load %xv : (!in) -> tensor<64x64xf16, "c8 c8@1 r4@8 r4@32 r4">
tile.store %t, %av : (tensor<64x64xf16, "c8 c8@1 r4@8 r4@32 r4">, !shared) -> ()
%u = tile.load %av : (!shared) -> tensor<64x64xf16, "c8 c8@1 r4@8 r4@32 r4">
// LACKS tile.barrier

// CASE arrange-buffers,allocate-shared,insert-barriers sm_90a: unless they do so by ldmatrix
%t = tile.load %xv : (!in) -> tensor<64x64xf16, "c2 c4@1 r8@4 r2 c8 r4@32">
tile.store %t, %av : (tensor<64x64xf16, "c2 c4@1 r8@4 r2 c8 r4@32">, !shared) -> ()
%u = tile.load %av : (!shared) -> tensor<64x64xf16, "c2 c4@1 r8@4 r2 c8 r4@32">
// HAS tile.barrier

// CASE choose-gemms,allocate-shared,insert-barriers sm_90a: wgmma reads what threads wrote only after a fence
tile.copy %xv, %av : (!in, !shared) -> ()
%d = tile.gemm %av, %av : (!shared, !shared) -> !sum
// HAS tile.copy
// HAS tile.fence
// HAS tile.barrier
// HAS tile.gemm

// CASE arrange-buffers,allocate-shared,insert-barriers sm_80: buffers that do not fit together share bytes, in order
%first = tile.alloc {name = "first"} : () -> memref<20000xf32, 3>
%second = tile.alloc {name = "second"} : () -> memref<20000xf32, 3>
%e = tile.read %first, %c0 : (memref<20000xf32, 3>, i32) -> f32
%part = tile.view %second, %c0 {sizes = array<i32: 128>, limited = #none, fill = 0.0}
    : (memref<20000xf32, 3>, i32) -> memref<128xf32, 3>
%t = builtin.unrealized_conversion_cast to tensor<128xf32, "r32@1 r4@32">
tile.store %t, %part : (tensor<128xf32, "r32@1 r4@32">, memref<128xf32, 3>) -> ()
// HAS name = "first", offset = 0
// HAS name = "second", offset = 0
// HAS tile.read
// HAS tile.barrier
// HAS tile.store

// CASE simplify,infer-layouts,insert-barriers: stores that each trip leaves behind need no order
  scf.for %i = %c0 to %n step %c64 : i32 {
    %at = tile.view %y, %i, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
    tile.store %zeros, %at : (!sum, !out) -> ()
  }
// LACKS tile.barrier

// CASE simplify,infer-layouts,insert-barriers: two stores that meet from different trips are ordered
  scf.for %i = %c0 to %n step %c64 : i32 {
    %next = tile.compute add %i, %c64 : (i32, i32) -> i32
    %at = tile.view %y, %i, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
    %after = tile.view %y, %next, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
    tile.store %zeros, %at : (!sum, !out) -> ()
    tile.store %zeros, %after : (!sum, !out) -> ()
  }
// HAS tile.barrier

// CASE simplify,infer-layouts,insert-barriers: a store that two loops move along one axis is ordered
  scf.for %i = %c0 to %n step %c64 : i32 {
    scf.for %j = %c0 to %n step %c64 : i32 {
      %sum = tile.compute add %i, %j : (i32, i32) -> i32
      %moved = tile.compute add %sum, %row : (i32, i32) -> i32
      %at = tile.view %y, %moved, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
      tile.store %zeros, %at : (!sum, !out) -> ()
    }
  }
// HAS tile.barrier
