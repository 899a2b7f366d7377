// RUN: tilewright-opt %s --split-input-file --split-roles | FileCheck %s

// The producer copies, the other role computes, and both wait on the ring.
// CHECK-LABEL: name = "tma"
// CHECK: %[[RING:.*]] = tile.ring {by_arrival}
// CHECK-NEXT: tile.role 0 {
// CHECK: scf.for
// CHECK-NEXT: tile.ring_wait %[[RING]] :
// CHECK-NEXT: tile.print
// CHECK-NEXT: tile.ring_release %[[RING]]
// CHECK: tile.role 1 {
// CHECK: scf.for
// CHECK-NEXT: tile.ring_wait %[[RING]] {to_fill}
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.barrier warp
// CHECK-NEXT: tile.ring_commit %[[RING]]
// CHECK-NEXT: }
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#boxes = #tile.boxes<rows = 64, columns = 64, swizzle_bytes = 128, sizes = [64, 64]>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!ring = !tile.ring<3>
%c0 = tile.constant 0 : i32
%c1 = tile.constant 1 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "tma", roles = [#tile.role<warps = 4>, #producer]} {
  %ring = tile.ring {by_arrival} : () -> !ring
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc %ring {name = "a", layout = #swizzled} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  scf.for %k = %c0 to %n step %c1 : i32 {
    tile.ring_wait %ring : (!ring) -> ()
    tile.copy %xv, %av {boxes = #boxes} : (!in, !shared) -> ()
    tile.ring_commit %ring : (!ring) -> ()
    tile.print %k {label = "k"} : (i32) -> ()
    tile.ring_release %ring : (!ring) -> ()
  }
}

// -----

// Where threads fill a slot, each lane arrives for itself.
// CHECK-LABEL: name = "cp_async"
// CHECK: tile.ring {by_async_copy, by_lanes}
// CHECK: tile.role 1 {
// CHECK: tile.copy
// CHECK-NEXT: tile.ring_commit
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#async = #tile.run<axis = 1, elements = 8, async = true>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!ring = !tile.ring<3>
module attributes {tile.target = #tile.target<arch = sm_80, shared_bytes = 101376>} {
  %c0 = tile.constant 0 : i32
  %c64 = tile.constant 64 : i32
  %n = tile.argument extent {name = "n"} : () -> i32
  %x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
  tile.launch(%n) attributes {name = "cp_async", roles = [#tile.role<warps = 4>, #producer]} {
    %ring = tile.ring {by_async_copy} : () -> !ring
    %block, %blocks = tile.block : () -> (i32, i32)
    %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
    %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
    %a = tile.alloc %ring {name = "a", layout = #swizzled} : (!ring) -> !shared
    %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
    tile.ring_wait %ring : (!ring) -> ()
    tile.copy %xv, %av {run = #async} : (!in, !shared) -> ()
    tile.ring_commit %ring : (!ring) -> ()
    tile.ring_release %ring : (!ring) -> ()
  }
}
