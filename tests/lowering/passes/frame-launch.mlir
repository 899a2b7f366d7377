// RUN: tilewright-opt %s --split-input-file --frame-launch | FileCheck %s

// A ring's mbarriers are set up and shown to the block, for one loading warp and four that compute.
// CHECK-LABEL: name = "ring"
// CHECK: tile.ring_init {{.*}} {empty = 4 : i32, full = 1 : i32}
// CHECK-NEXT: tile.fence mbarrier_init
// CHECK-NEXT: tile.barrier block
// CHECK-NEXT: tile.overlap
// CHECK-NEXT: tile.role 0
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
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "ring", roles = [#tile.role<warps = 4>, #producer]} {
  %ring = tile.ring {by_arrival} : () -> !ring
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %a = tile.alloc %ring {name = "a", layout = #swizzled} : (!ring) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.role 0 {
    tile.ring_release %ring : (!ring) -> ()
  }
  tile.role 1 {
    tile.copy %xv, %av {boxes = #boxes} : (!in, !shared) -> ()
  }
}

// -----

// In a cluster, the warps of both blocks release a slot, and no block ends before the other.
// CHECK-LABEL: name = "cluster"
// CHECK: tile.ring_init {{.*}} {empty = 8 : i32, full = 2 : i32}
// CHECK-NEXT: tile.barrier cluster
// CHECK: tile.role 1
// CHECK: tile.barrier cluster
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
!ring = !tile.ring<3>
%n = tile.argument extent {name = "n"} : () -> i32
tile.launch(%n) attributes {name = "cluster", cluster = 2 : i32, roles = [#tile.role<warps = 4>, #producer]} {
  %ring = tile.ring {by_arrival, multicast} : () -> !ring
  tile.role 0 {
    tile.ring_release %ring : (!ring) -> ()
  }
  tile.role 1 {
    tile.ring_commit %ring : (!ring) -> ()
  }
}

// -----

// On sm_80 launches do not overlap, and every lane arrives.
// CHECK-LABEL: name = "lanes"
// CHECK: tile.ring_init {{.*}} {empty = 128 : i32, full = 32 : i32}
// CHECK-NEXT: tile.barrier block
// CHECK-NEXT: tile.role 0
#producer = #tile.role<warps = 4, idle = 3, barrier = 2>
!ring = !tile.ring<3>
module attributes {tile.target = #tile.target<arch = sm_80, shared_bytes = 101376>} {
  %n = tile.argument extent {name = "n"} : () -> i32
  tile.launch(%n) attributes {name = "lanes", roles = [#tile.role<warps = 4>, #producer]} {
    %ring = tile.ring {by_async_copy, by_lanes} : () -> !ring
    tile.role 0 {
      tile.ring_release %ring : (!ring) -> ()
    }
    tile.role 1 {
      tile.ring_commit %ring : (!ring) -> ()
    }
  }
}
