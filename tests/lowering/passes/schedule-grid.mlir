// RUN: tilewright-opt %s --split-input-file --schedule-grid | FileCheck %s

// A kernel with no ring gets a block for each point.
// CHECK-LABEL: name = "plain"
// CHECK-SAME: persistent = false
// CHECK: tile.block
// CHECK-NOT: scf.for
// CHECK: tile.grid_index
// CHECK-NOT: scf.for
#box = array<i32: 64, 64>
#none = array<i32>
!out = memref<64x64xf32>
!sum = tensor<64x64xf32>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%zero = tile.constant 0.0 : f32
%n = tile.argument extent {name = "n"} : () -> i32
%y = tile.tensor out %n, %c64 {name = "y", index = 1 : i32} : (i32, i32) -> memref<?x64xf32>
tile.launch(%n) attributes {name = "plain", roles = [#tile.role<warps = 4>]} {
^bb0(%block: i32):
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %yv = tile.view %y, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf32>, i32, i32) -> !out
  %zeros = tile.map() {uses = #none} : () -> !sum {
  ^bb0(%i: i32, %j: i32):
    tile.yield %zero : (f32) -> ()
  }
  tile.store %zeros, %yv : (!sum, !out) -> ()
}

// -----

// A gemm fed by a ring is persistent, and the ring outlives each point.
// CHECK-LABEL: name = "persistent"
// CHECK-SAME: persistent = true
// CHECK: tile.ring :
// CHECK: %[[INDEX:.*]], %[[COUNT:.*]] = tile.block
// CHECK: scf.for %{{.*}} = %[[INDEX]] to %{{.*}} step %[[COUNT]]
// CHECK: tile.ring_wait
// CHECK: } {tile.grid}
#space = #tile.space<shared>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!sum = tensor<64x64xf32>
!ring = !tile.ring<3>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "persistent", roles = [#tile.role<warps = 4>, #producer]} {
^bb0(%block: i32):
  %ring = tile.ring : () -> !ring
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc %ring {name = "a"} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.ring_wait %ring : (!ring) -> ()
  tile.copy %xv, %av : (!in, !shared) -> ()
  tile.ring_commit %ring : (!ring) -> ()
  %d = tile.gemm %av, %av : (!shared, !shared) -> !sum
  tile.ring_release %ring : (!ring) -> ()
}
