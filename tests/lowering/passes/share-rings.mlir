// RUN: tilewright-opt %s --split-input-file --share-rings | FileCheck %s

// Loads that are never in use together take turns in the deeper ring.
// CHECK-LABEL: name = "in_turn"
// CHECK: %[[RING:.*]] = tile.ring : () -> !tile.ring<3>
// CHECK-NOT: !tile.ring<2>
// CHECK: tile.alloc %[[RING]] {name = "b", site = 1 : i32}
// CHECK-NOT: !tile.ring<2>
#space = #tile.space<shared>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
!shared = memref<64x64xf16, #space>
!ring = !tile.ring<3>
%c0 = tile.constant 0 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "in_turn", roles = [#tile.role<warps = 4>, #producer]} {
^bb0(%block: i32):
  %ring = tile.ring : () -> !ring
  %a = tile.alloc %ring {name = "a"} : (!ring) -> !shared
  %short = tile.ring : () -> !tile.ring<2>
  %b = tile.alloc %short {name = "b"} : (!tile.ring<2>) -> !shared
  tile.ring_wait %ring : (!ring) -> ()
  %e = tile.read %a, %c0, %c0 : (!shared, i32, i32) -> f16
  tile.ring_release %ring : (!ring) -> ()
  tile.ring_wait %short : (!tile.ring<2>) -> ()
  tile.ring_release %short : (!tile.ring<2>) -> ()
}

// -----

// Loads that are in use together keep their own rings.
// CHECK-LABEL: name = "together"
// CHECK: {name = "b"} : (!tile.ring<2>)
#space = #tile.space<shared>
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
!shared = memref<64x64xf16, #space>
!ring = !tile.ring<3>
%c0 = tile.constant 0 : i32
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "together", roles = [#tile.role<warps = 4>, #producer]} {
^bb0(%block: i32):
  %ring = tile.ring : () -> !ring
  %a = tile.alloc %ring {name = "a"} : (!ring) -> !shared
  %short = tile.ring : () -> !tile.ring<2>
  %b = tile.alloc %short {name = "b"} : (!tile.ring<2>) -> !shared
  tile.ring_wait %ring : (!ring) -> ()
  tile.ring_wait %short : (!tile.ring<2>) -> ()
  %e = tile.read %a, %c0, %c0 : (!shared, i32, i32) -> f16
  tile.ring_release %ring : (!ring) -> ()
  tile.ring_release %short : (!tile.ring<2>) -> ()
}
