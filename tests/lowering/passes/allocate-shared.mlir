// RUN: tilewright-opt %s --split-input-file --allocate-shared | FileCheck %s

// Buffers that fit together lie side by side.
// CHECK-LABEL: name = "roomy"
// CHECK-SAME: shared_bytes = 160000
// CHECK: name = "first", offset = 0 :
// CHECK: name = "second", offset = 80000 :
#space = #tile.space<shared>
%c0 = tile.constant 0 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "roomy", roles = [#tile.role<warps = 4>]} {
  %first = tile.alloc {name = "first", layout = #tile.arranged<"r20000">} : () -> memref<20000xf32, #space>
  %second = tile.alloc {name = "second", layout = #tile.arranged<"r20000">} : () -> memref<20000xf32, #space>
  %e = tile.read %first, %c0 : (memref<20000xf32, #space>, i32) -> f32
  %f = tile.read %second, %c0 : (memref<20000xf32, #space>, i32) -> f32
}

// -----

// Where they do not fit, buffers that are never live together share bytes.
// CHECK-LABEL: name = "tight"
// CHECK-SAME: shared_bytes = 80000
// CHECK: name = "first", offset = 0 :
// CHECK: name = "second", offset = 0 :
#space = #tile.space<shared>
module attributes {tile.target = #tile.target<arch = sm_80, shared_bytes = 101376>} {
  %c0 = tile.constant 0 : i32
  %n = tile.argument extent {name = "n"} : () -> i32
  tile.launch(%n) attributes {name = "tight", roles = [#tile.role<warps = 4>]} {
    %first = tile.alloc {name = "first", layout = #tile.arranged<"r20000">} : () -> memref<20000xf32, #space>
    %second = tile.alloc {name = "second", layout = #tile.arranged<"r20000">} : () -> memref<20000xf32, #space>
    %e = tile.read %first, %c0 : (memref<20000xf32, #space>, i32) -> f32
    %f = tile.read %second, %c0 : (memref<20000xf32, #space>, i32) -> f32
  }
}

// -----

// A ring's buffer has a copy for each slot, and two mbarriers for each follow them.
// CHECK-LABEL: name = "ring"
// CHECK-SAME: shared_bytes = 24624
// CHECK: tile.ring {offset = 24576 : i32, slot_bytes = 8192 : i32}
#space = #tile.space<shared>
#swizzled = #tile.arranged<"c64 r64 ^3,4,3">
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
  %ring = tile.ring : () -> !ring
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc %ring {name = "a", layout = #swizzled} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %xv, %av : (!in, !shared) -> ()
}
