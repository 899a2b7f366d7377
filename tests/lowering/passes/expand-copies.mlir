// RUN: tilewright-opt %s --split-input-file --expand-copies | FileCheck %s

// An empty tensor has no tensor map, so threads stand by for a load.
// CHECK-LABEL: name = "load"
// CHECK: tile.compute less
// CHECK: scf.if
// CHECK-NEXT: tile.copy {{.*}} {boxes = #tile.boxes<{{[^>]*}}>}
// CHECK-NEXT: } else {
// CHECK-NEXT: tile.copy {{.*}} {run = #tile.run<{{[^>]*}}>}
// CHECK-NEXT: } {tile.fallback}
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#boxes = #tile.boxes<rows = 64, columns = 64, swizzle_bytes = 128, sizes = [64, 64]>
#spare = #tile.run<axis = 1, elements = 8, async = true, spare = true>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
!ring = !tile.ring<3>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%m = tile.argument extent {name = "m"} : () -> i32
%w = tile.tensor in %m, %c64 {name = "w", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "load", roles = [#tile.role<warps = 4>, #producer]} {
  %ring = tile.ring : () -> !ring
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %wv = tile.view %w, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc %ring {name = "a", layout = #swizzled} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %wv, %av {boxes = #boxes, run = #spare} : (!in, !shared) -> ()
}

// -----

// No block runs where the grid's extent is zero, so that extent needs no test.
// CHECK-LABEL: name = "never_empty"
// CHECK-NOT: scf.if
// CHECK: tile.copy {{.*}} {boxes = #tile.boxes<{{[^>]*}}>}
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#boxes = #tile.boxes<rows = 64, columns = 64, swizzle_bytes = 128, sizes = [64, 64]>
#spare = #tile.run<axis = 1, elements = 8, async = true, spare = true>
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
tile.launch(%n) attributes {name = "never_empty", roles = [#tile.role<warps = 4>, #producer]} {
  %ring = tile.ring : () -> !ring
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc %ring {name = "a", layout = #swizzled} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %xv, %av {boxes = #boxes, run = #spare} : (!in, !shared) -> ()
}

// -----

// A store by TMA gets its commit.
// CHECK-LABEL: name = "store"
// CHECK: tile.copy {{.*}} {boxes = #tile.boxes<{{[^>]*}}>}
// CHECK-NEXT: tile.commit : () -> !tile.token<stores>
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
#boxes = #tile.boxes<rows = 64, columns = 64, swizzle_bytes = 128, sizes = [64, 64]>
#run = #tile.run<axis = 1, elements = 8>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%z = tile.tensor out %n, %c64 {name = "z", index = 1 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "store", roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %zv = tile.view %z, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc {name = "a", layout = #swizzled} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %av, %zv {boxes = #boxes, run = #run} : (!shared, !in) -> ()
}
