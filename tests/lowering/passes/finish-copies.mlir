// RUN: tilewright-opt %s --split-input-file --finish-copies | FileCheck %s

// Copies that follow one another share one wait, before the next statement.
// CHECK-LABEL: name = "run"
// CHECK: tile.copy
// CHECK-NOT: tile.wait
// CHECK: tile.copy
// CHECK-NEXT: tile.commit : () -> !tile.token<copies>
// CHECK: %[[TOKEN:.*]] = tile.latest : () -> !tile.token<copies>
// CHECK-NEXT: tile.wait %[[TOKEN]]
// CHECK-NEXT: tile.barrier role
#space = #tile.space<shared>
#plain = #tile.arranged<"c64 r64">
#async = #tile.run<axis = 1, elements = 8, async = true>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "run", roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc {name = "a", layout = #plain} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %b = tile.alloc {name = "b", layout = #plain} : () -> !shared
  %bv = tile.view %b, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %xv, %av {run = #async} : (!in, !shared) -> ()
  tile.copy %xv, %bv {run = #async} : (!in, !shared) -> ()
  tile.barrier role : () -> ()
}

// -----

// A ring's copies arrive on its mbarrier, and need no wait.
// CHECK-LABEL: name = "ring"
// CHECK: tile.copy
// CHECK-NEXT: tile.ring_commit
#space = #tile.space<shared>
#plain = #tile.arranged<"c64 r64">
#async = #tile.run<axis = 1, elements = 8, async = true>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!ring = !tile.ring<3>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "ring", roles = [#tile.role<warps = 4>, #producer]} {
  %ring = tile.ring {by_async_copy} : () -> !ring
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc %ring {name = "a", layout = #plain} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %xv, %av {run = #async} : (!in, !shared) -> ()
  tile.ring_commit %ring : (!ring) -> ()
}
