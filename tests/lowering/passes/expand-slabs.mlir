// RUN: tilewright-opt %s --split-input-file --expand-slabs | FileCheck %s

// With two slots, the second slab does not wait for the first.
// CHECK-LABEL: name = "two_slots"
// CHECK: %[[EARLIER:.*]] = tile.latest
// CHECK-NEXT: tile.wait %[[EARLIER]]
// CHECK-NEXT: tile.barrier warp
// CHECK-NEXT: tile.slab_write {{.*}}index = 0 {{.*}}slot = 0
// CHECK-NEXT: tile.fence proxy
// CHECK-NEXT: tile.barrier warp
// CHECK-NEXT: tile.slab_store {{.*}}index = 0 {{.*}}slot = 0
// CHECK-NEXT: tile.commit {each_warp}
// CHECK-NEXT: tile.slab_write {{.*}}index = 1 {{.*}}slot = 1
// CHECK-NOT: tile.store
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#slabs = #tile.slabs<warp_rows = 4, warp_columns = 1, columns = 32>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!half = tensor<64x64xf16, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
%z = tile.tensor out %n, %c64 {name = "z", index = 1 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "two_slots", slabs = 2 : i32, roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %zv = tile.view %z, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %t = tile.load %xv : (!in) -> !half
  tile.store %t, %zv {slabs = #slabs} : (!half, !in) -> ()
}

// -----

// With one slot, it does.
// CHECK-LABEL: name = "one_slot"
// CHECK: %[[FIRST:.*]] = tile.commit {each_warp}
// CHECK-NEXT: tile.wait %[[FIRST]]
// CHECK-NEXT: tile.barrier warp
// CHECK-NEXT: tile.slab_write {{.*}}index = 1 {{.*}}slot = 0
#product = #tile.held<"c2 c4@1 r8@4 r2 c8 r4@32">
#slabs = #tile.slabs<warp_rows = 4, warp_columns = 1, columns = 32>
#box = array<i32: 64, 64>
#none = array<i32>
!in = memref<64x64xf16>
!half = tensor<64x64xf16, #product>
%c0 = tile.constant 0 : i32
%c64 = tile.constant 64 : i32
%n = tile.argument extent {name = "n"} : () -> i32
%x = tile.tensor in %n, %c64 {name = "x", index = 0 : i32} : (i32, i32) -> memref<?x64xf16>
%z = tile.tensor out %n, %c64 {name = "z", index = 1 : i32} : (i32, i32) -> memref<?x64xf16>
tile.launch(%n) attributes {name = "one_slot", slabs = 1 : i32, roles = [#tile.role<warps = 4>]} {
  %block, %blocks = tile.block : () -> (i32, i32)
  %row = tile.compute mul %block, %c64 : (i32, i32) -> i32
  %xv = tile.view %x, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %zv = tile.view %z, %row, %c0 {sizes = #box, limited = #none, fill = 0.0} : (memref<?x64xf16>, i32, i32) -> !in
  %t = tile.load %xv : (!in) -> !half
  tile.store %t, %zv {slabs = #slabs} : (!half, !in) -> ()
}
