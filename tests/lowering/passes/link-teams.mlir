// RUN: tilewright-opt %s --link-teams | FileCheck %s

#space = #tile.space<shared>
#box = array<i32: 64, 64>
#none = array<i32>
!tile = tensor<64x64xf16>
!sum = tensor<64x64xf32>
!in = memref<64x64xf16>
!shared = memref<64x64xf16, #space>
%c0 = tile.constant 0 : i32
%c1 = tile.constant 1 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %c64, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> !in

// Both teams wait for the load and release it. What one makes of it goes through a ring of the depth that it states.
// CHECK-LABEL: name = "ahead"
// CHECK: %[[MADE:.*]] = tile.ring {by_arrival, by_lanes, tile.between_teams} : () -> !tile.ring<2>
// CHECK: %[[LOADS:.*]] = tile.ring : () -> !tile.ring<3>
// CHECK: tile.alloc %[[MADE]] {name = "b"}
// CHECK: tile.ring_wait %[[LOADS]] {tile.team = 2 : i32, to_fill}
// CHECK-NEXT: tile.copy {{.*}} {tile.team = 2 : i32}
// CHECK-NEXT: tile.ring_commit %[[LOADS]] {tile.team = 2 : i32}
// CHECK-NEXT: tile.ring_wait %[[LOADS]] {tile.team = 1 : i32}
// CHECK-NEXT: tile.load
// CHECK-NEXT: tile.ring_release %[[LOADS]] {tile.team = 1 : i32}
// CHECK-NEXT: tile.ring_wait %[[MADE]] {tile.team = 1 : i32, to_fill}
// CHECK-NEXT: tile.store
// CHECK-NEXT: tile.ring_commit %[[MADE]] {tile.team = 1 : i32}
// CHECK-NEXT: tile.ring_wait %[[LOADS]] :
// CHECK-NEXT: tile.ring_wait %[[MADE]] :
// CHECK-NEXT: tile.gemm
// CHECK-NEXT: tile.ring_release %[[MADE]] :
// CHECK-NEXT: tile.ring_release %[[LOADS]] :
// CHECK-NEXT: }
tile.launch(%n) attributes {name = "ahead", tile.team_stages = array<i32: 0, 2>,
                            roles = [#tile.role<warps = 4>, #tile.role<warps = 4, barrier = 2>, #tile.role<warps = 4, idle = 3, barrier = 3>]} {
  %xv = tile.view %x, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!in, i32, i32) -> !in
  %ring = tile.ring : () -> !tile.ring<3>
  %a = tile.alloc %ring {name = "a"} : (!tile.ring<3>) -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %b = tile.alloc {name = "b"} : () -> !shared
  %bv = tile.view %b, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  scf.for %k = %c0 to %n step %c1 : i32 {
    tile.ring_wait %ring : (!tile.ring<3>) -> ()
    tile.copy %xv, %av : (!in, !shared) -> ()
    tile.ring_commit %ring : (!tile.ring<3>) -> ()
    %t = tile.load %av {tile.team = 1 : i32} : (!shared) -> !tile
    tile.store %t, %bv {tile.team = 1 : i32} : (!tile, !shared) -> ()
    %d = tile.gemm %av, %bv : (!shared, !shared) -> !sum
    tile.ring_release %ring : (!tile.ring<3>) -> ()
  } {tile.stages = 3 : i32}
}

// A buffer that is read before the trip writes it has one copy, and is left to `signal-teams`.
// CHECK-LABEL: name = "kept"
// CHECK-NOT: tile.ring
tile.launch(%n) attributes {name = "kept", tile.team_stages = array<i32: 0, 0>,
                            roles = [#tile.role<warps = 4>, #tile.role<warps = 4, barrier = 2>]} {
  %xv = tile.view %x, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!in, i32, i32) -> !in
  %a = tile.alloc {name = "a"} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  scf.for %k = %c0 to %n step %c1 : i32 {
    %d = tile.gemm %av, %av : (!shared, !shared) -> !sum
    tile.copy %xv, %av {tile.team = 1 : i32} : (!in, !shared) -> ()
  }
}

// Buffers share a ring unless a product stands between them, for which the takers of the first would then wait.
// CHECK-LABEL: name = "apart"
// CHECK: tile.alloc %[[EARLY:.*]] {name = "a"}
// CHECK: tile.alloc %[[EARLY]] {name = "b"}
// CHECK: tile.alloc %[[LATE:.*]] {name = "c"}
// CHECK: tile.ring_commit %[[EARLY]] {tile.team = 1 : i32}
// CHECK-NEXT: tile.gemm
// CHECK-NEXT: tile.ring_wait %[[LATE]] {tile.team = 1 : i32, to_fill}
tile.launch(%n) attributes {name = "apart", tile.team_stages = array<i32: 0, 0>,
                            roles = [#tile.role<warps = 4>, #tile.role<warps = 4, barrier = 2>]} {
  %xv = tile.view %x, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!in, i32, i32) -> !in
  %a = tile.alloc {name = "a"} : () -> !shared
  %av = tile.view %a, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %b = tile.alloc {name = "b"} : () -> !shared
  %bv = tile.view %b, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  %c = tile.alloc {name = "c"} : () -> !shared
  %cv = tile.view %c, %c0, %c0 {sizes = #box, limited = #none, fill = 0.0} : (!shared, i32, i32) -> !shared
  tile.copy %xv, %av {tile.team = 1 : i32} : (!in, !shared) -> ()
  tile.copy %xv, %bv {tile.team = 1 : i32} : (!in, !shared) -> ()
  %own = tile.gemm %av, %bv {tile.team = 1 : i32} : (!shared, !shared) -> !sum
  tile.copy %xv, %cv {tile.team = 1 : i32} : (!in, !shared) -> ()
  %first = tile.gemm %av, %bv : (!shared, !shared) -> !sum
  %second = tile.gemm %av, %cv : (!shared, !shared) -> !sum
}
