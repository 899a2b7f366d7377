// RUN: tilewright-opt %s --split-input-file --insert-waits | FileCheck %s

// Two products into one sum share a wait, before its first use.
// CHECK-LABEL: name = "chained"
// CHECK: tile.gemm_fence
// CHECK: %[[FIRST:.*]] = tile.gemm %
// CHECK-NOT: tile.wait
// CHECK: %[[SUM:.*]] = tile.gemm %{{.*}}, %[[FIRST]] {
// CHECK: tile.commit
// CHECK: %[[READY:.*]] = tile.wait %{{.*}}, %[[SUM]] :
// CHECK-NEXT: tile.store %[[READY]]
#space = #tile.space<shared>
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#wgmma = #tile.product<atom = wgmma.f16, warp_rows = 4, warp_columns = 1, columns = 64>
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "chained", roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %a = tile.alloc {name = "a", layout = #swizzled, offset = 0 : i32} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %d = tile.gemm %av, %av {product = #wgmma} : (!shared, !shared) -> !sum
  %e = tile.gemm %av, %av, %d {product = #wgmma} : (!shared, !shared, !sum) -> !sum
  tile.store %e, %yv : (!sum, !out) -> ()
}

// -----

// Each trip waits for, and releases, the one before.
// CHECK-LABEL: name = "pipelined"
// CHECK: %[[BEFORE:.*]] = tile.latest
// CHECK: tile.gemm %
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.wait %[[BEFORE]] :
// CHECK: tile.ring_release {{.*}} {previous}
// CHECK-NEXT: scf.yield
// CHECK: %[[LAST:.*]] = tile.latest
// CHECK-NEXT: tile.wait %[[LAST]],
// CHECK: tile.ring_release
// CHECK-NEXT: tile.store
#space = #tile.space<shared>
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#wgmma = #tile.product<atom = wgmma.f16, warp_rows = 4, warp_columns = 1, columns = 64>
#boxes = #tile.boxes<rows = 64, columns = 64, swizzle_bytes = 128, sizes = [64, 64]>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!out = memref<64x64xf32>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32, #product>
!ring = !tile.ring<3>
%c0 = tile.constant 0 : i32
%c1 = tile.constant 1 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "pipelined", roles = [#tile.role<warps = 4>, #producer]} {
  %ring = tile.ring : () -> !ring
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %a = tile.alloc %ring {name = "a", layout = #swizzled, offset = 0 : i32} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  %d = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %zeros) -> (!sum) : i32 {
    tile.ring_wait %ring : (!ring) -> ()
    tile.copy %xv, %av {boxes = #boxes} : (!in, !shared) -> ()
    tile.ring_commit %ring : (!ring) -> ()
    %next = tile.gemm %av, %av, %sum {product = #wgmma} : (!shared, !shared, !sum) -> !sum
    tile.ring_release %ring : (!ring) -> ()
    scf.yield %next : !sum
  } {tile.stages = 3 : i32}
  tile.store %d, %yv : (!sum, !out) -> ()
}
